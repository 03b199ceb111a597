# Only these files include LibTorch's headers.
add_library(trainhost_tensor OBJECT
  tensor/autograd.cpp
  tensor/operators.cpp
  tensor/runtime.cpp
  tensor/table.cpp)
target_include_directories(trainhost_tensor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_tensor PRIVATE trainhost::plugin_api trainhost::libtorch fmt::fmt)

add_library(trainhost_host STATIC
  checkpoint/checkpoint.cpp
  checkpoint/run_folder.cpp
  checkpoint/safetensors.cpp
  cli/check.cpp
  cli/command.cpp
  cli/eval.cpp
  cli/generate.cpp
  cli/judge.cpp
  cli/lines.cpp
  cli/opening.cpp
  cli/plugins.cpp
  cli/predict.cpp
  cli/run.cpp
  cli/tokenize.cpp
  config/changes.cpp
  config/document.cpp
  config/experiment.cpp
  config/schema.cpp
  config/section.cpp
  config/tables.cpp
  config/toml.cpp
  data/cache.cpp
  data/corpus.cpp
  data/corpus_writer.cpp
  data/dataset.cpp
  data/records.cpp
  data/sampler.cpp
  data/token_cache.cpp
  data/vocabulary.cpp
  decode/rows.cpp
  decode/sampling.cpp
  decode/search.cpp
  decode/strategy.cpp
  model/batch.cpp
  model/example.cpp
  model/forward.cpp
  model/model.cpp
  model/parameters.cpp
  model/predictor.cpp
  model/warm_start.cpp
  plugins/catalog.cpp
  plugins/instance.cpp
  plugins/library.cpp
  plugins/values.cpp
  support/files.cpp
  support/hash.cpp
  support/machine.cpp
  support/messages.cpp
  support/signals.cpp
  support/text.cpp
  train/answers.cpp
  train/assembly.cpp
  train/bests.cpp
  train/data.cpp
  train/directions.cpp
  train/evaluation.cpp
  train/generation.cpp
  train/loggers.cpp
  train/metric.cpp
  train/optimizer.cpp
  train/outputs.cpp
  train/planner.cpp
  train/progress.cpp
  train/runners.cpp
  train/schedule.cpp
  train/step.cpp
  train/task.cpp
  train/trainer.cpp
  train/training.cpp)
target_include_directories(trainhost_host PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_host
  PUBLIC trainhost::plugin_api fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE trainhost_tensor trainhost::toml trainhost::xxhash Boost::filesystem
          Boost::program_options Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE cli/command.cpp
  PROPERTY COMPILE_DEFINITIONS TRAINHOST_VERSION="${PROJECT_VERSION}")

add_executable(trainhost main.cpp)
target_link_libraries(trainhost PRIVATE trainhost_host)
set_target_properties(trainhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(product trainhost)
