add_library(huggingface_folder STATIC
  huggingface/export_folder.cpp huggingface/json.cpp huggingface/post_processor.cpp)
target_link_libraries(huggingface_folder
  PUBLIC trainhost::plugin_api Boost::headers fmt::fmt nlohmann_json::nlohmann_json)

if(TARGET trainhost::pcre2 AND TARGET trainhost::utf8proc AND TARGET trainhost::sentencepiece
   AND TARGET text_file)
  add_library(huggingface_tokenizer STATIC
    huggingface/added_tokens.cpp
    huggingface/auto_tokenizer.cpp
    huggingface/charsmap.cpp
    huggingface/classes.cpp
    huggingface/decoders.cpp
    huggingface/export.cpp
    huggingface/files.cpp
    huggingface/input_template.cpp
    huggingface/languages.cpp
    huggingface/models.cpp
    huggingface/normalizers.cpp
    huggingface/oniguruma.cpp
    huggingface/pre_tokenizers.cpp
    huggingface/regex.cpp
    huggingface/sentencepiece_files.cpp
    huggingface/settings.cpp
    huggingface/tokenizer.cpp
    huggingface/tokenizer_json.cpp
    huggingface/vocabulary.cpp)
  target_link_libraries(huggingface_tokenizer
    PUBLIC huggingface_folder
    PRIVATE text_file ICU::uc trainhost::pcre2 trainhost::utf8proc trainhost::sentencepiece)
else()
  message(STATUS "Leaving out huggingface_tokenizer: it needs pcre2, utf8proc, sentencepiece and zlib")
endif()

bundle(tokenizer byte SOURCES byte.cpp LINK huggingface_folder)
bundle(tokenizer char SOURCES char.cpp LINK huggingface_folder)
bundle(tokenizer fastbpe SOURCES fastbpe.cpp merges.cpp
  LINK text_file nlohmann_json::nlohmann_json)
bundle(tokenizer huggingface SOURCES huggingface/plugin.cpp LINK huggingface_tokenizer)
bundle(tokenizer ids SOURCES ids.cpp LINK Boost::headers fmt::fmt)
bundle(tokenizer sentencepiece
  SOURCES sentencepiece.cpp sentencepiece_export.cpp sentencepiece_training.cpp
  LINK huggingface_folder trainhost::sentencepiece)
