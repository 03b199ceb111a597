bundle(tokenizer byte SOURCES byte.cpp LINK huggingface_folder)
bundle(tokenizer char SOURCES char.cpp LINK huggingface_folder)
bundle(tokenizer fastbpe SOURCES fastbpe.cpp merges.cpp
  LINK text_file nlohmann_json::nlohmann_json)
bundle(tokenizer huggingface SOURCES huggingface.cpp LINK huggingface_tokenizer)
bundle(tokenizer ids SOURCES ids.cpp LINK Boost::headers fmt::fmt)
bundle(tokenizer sentencepiece
  SOURCES sentencepiece.cpp sentencepiece_export.cpp sentencepiece_training.cpp
  LINK huggingface_folder trainhost::sentencepiece)
