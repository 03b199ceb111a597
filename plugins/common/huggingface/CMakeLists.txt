# Hugging Face's tokenizers, which the tokenizer plugins and the export to GGUF share.
add_library(huggingface_folder STATIC
  export_folder.cpp json.cpp post_processor.cpp)
target_link_libraries(huggingface_folder
  PUBLIC trainhost::plugin_api Boost::headers fmt::fmt nlohmann_json::nlohmann_json)

if(TARGET regex AND TARGET trainhost::utf8proc AND TARGET trainhost::sentencepiece
   AND TARGET text_file)
  add_library(huggingface_tokenizer STATIC
    added_tokens.cpp
    auto_tokenizer.cpp
    charsmap.cpp
    classes.cpp
    decoders.cpp
    export.cpp
    files.cpp
    input_template.cpp
    languages.cpp
    models.cpp
    normalizers.cpp
    oniguruma.cpp
    pre_tokenizers.cpp
    sentencepiece_files.cpp
    settings.cpp
    tokenizer.cpp
    tokenizer_json.cpp
    vocabulary.cpp)
  target_link_libraries(huggingface_tokenizer
    PUBLIC huggingface_folder
    PRIVATE text_file regex ICU::uc trainhost::utf8proc trainhost::sentencepiece)
else()
  message(STATUS "Leaving out huggingface_tokenizer: it needs pcre2, utf8proc, sentencepiece and zlib")
endif()
