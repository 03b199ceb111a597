add_library(task_library STATIC
  library/classifier.cpp
  library/conversations.cpp
  library/dictionary.cpp
  library/logits.cpp
  library/noise.cpp
  library/reference.cpp
  library/seq2seq.cpp
  library/sequence.cpp
  library/words.cpp)
target_include_directories(task_library PUBLIC ..)
target_link_libraries(task_library
  PUBLIC trainhost::plugin_api Boost::headers PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

foreach(task IN ITEMS
    back_translation clm denoising deobfuscation distillation dpo mlm sft token_classification
    translation)
  bundle(task ${task} SOURCES ${task}.cpp LINK task_library)
endforeach()

bundle(task grpo
  SOURCES grpo/objective.cpp grpo/prompts.cpp grpo/rewards.cpp grpo/task.cpp
  LINK task_library fmt::fmt nlohmann_json::nlohmann_json)

bundle(task classification
  SOURCES classification/cells.cpp classification/head.cpp classification/inputs.cpp
    classification/labels.cpp classification/survey.cpp classification/task.cpp
  LINK task_library textio fmt::fmt nlohmann_json::nlohmann_json)

bundle(task self_training
  SOURCES self_training/candidate_generator.cpp self_training/pair_caches.cpp
    self_training/prompt_format.cpp self_training/task.cpp
  LINK task_library rows source_code)
