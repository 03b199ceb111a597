bundle(tokenizer byte SOURCES byte.cpp LINK fmt::fmt)
bundle(tokenizer char SOURCES char.cpp LINK Boost::headers nlohmann_json::nlohmann_json)
bundle(tokenizer fastbpe SOURCES fastbpe.cpp merges.cpp
  LINK line_reader nlohmann_json::nlohmann_json)
bundle(tokenizer ids SOURCES ids.cpp LINK Boost::headers fmt::fmt)
bundle(tokenizer sentencepiece SOURCES sentencepiece.cpp sentencepiece_training.cpp
  LINK Boost::headers fmt::fmt trainhost::sentencepiece)
