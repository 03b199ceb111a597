# Only these files include LibTorch's headers.
add_library(trainhost_tensor OBJECT
  tensor/allocator.cpp
  tensor/autograd.cpp
  tensor/collectives.cpp
  tensor/operators.cpp
  tensor/runtime.cpp
  tensor/table.cpp
  tensor/tracing.cpp)
target_include_directories(trainhost_tensor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_tensor PRIVATE trainhost::plugin_api trainhost::libtorch fmt::fmt)
if(TARGET torch_cuda)
  # A pip torch keeps NCCL in a package beside itself.
  find_path(nccl_INCLUDE_DIR nccl.h REQUIRED HINTS ${TORCH_INSTALL_PREFIX}/../nvidia/nccl/include)
  target_sources(trainhost_tensor PRIVATE tensor/cuda.cpp)
  target_include_directories(trainhost_tensor SYSTEM PRIVATE ${nccl_INCLUDE_DIR})
  target_compile_definitions(trainhost_tensor PRIVATE USE_C10D_NCCL)
else()
  target_sources(trainhost_tensor PRIVATE tensor/without_cuda.cpp)
  # As an object of its own, the tests' simulated GPU can replace it when linking.
  set_property(SOURCE tensor/without_cuda.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endif()

find_path(gloo_INCLUDE_DIR gloo/context.h HINTS ${TORCH_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT gloo_INCLUDE_DIR)
  foreach(header IN ITEMS algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT gloo_stand_in/gloo/${header}.h
      CONTENT "#include \"host/tensor/gloo_stand_in.hpp\"\n")
  endforeach()
  target_include_directories(trainhost_tensor SYSTEM PRIVATE
    ${CMAKE_CURRENT_BINARY_DIR}/gloo_stand_in)
endif()

# Shows that those files link, without building the rest.
add_library(trainhost_tensor_alone MODULE EXCLUDE_FROM_ALL support/trace.cpp)
target_include_directories(trainhost_tensor_alone PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_tensor_alone PRIVATE trainhost_tensor nlohmann_json::nlohmann_json)
target_link_options(trainhost_tensor_alone PRIVATE LINKER:--no-undefined)
add_dependencies(libtorch_users trainhost_tensor_alone)

add_library(trainhost_host STATIC
  checkpoint/checkpoint.cpp
  checkpoint/run_folder.cpp
  checkpoint/safetensors.cpp
  checkpoint/writer.cpp
  cli/bench.cpp
  cli/check.cpp
  cli/command.cpp
  cli/completion.cpp
  cli/delegated.cpp
  cli/eval.cpp
  cli/export.cpp
  cli/generate.cpp
  cli/judge.cpp
  cli/lines.cpp
  cli/opening.cpp
  cli/plugins.cpp
  cli/predict.cpp
  cli/run.cpp
  cli/run_start.cpp
  cli/schema.cpp
  cli/stored_config.cpp
  cli/tokenize.cpp
  config/changes.cpp
  config/data_plugin.cpp
  config/document.cpp
  config/experiment.cpp
  config/json_schema.cpp
  config/migration.cpp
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
  decode/generation_config.cpp
  decode/logits_processors.cpp
  decode/rows.cpp
  decode/sampling.cpp
  decode/search.cpp
  decode/strategy.cpp
  health/accounts.cpp
  health/inspector.cpp
  health/memory.cpp
  health/speed.cpp
  health/watchdog.cpp
  model/batch.cpp
  model/bucket.cpp
  model/chain.cpp
  model/example.cpp
  model/export.cpp
  model/forward.cpp
  model/huggingface.cpp
  model/model.cpp
  model/parameters.cpp
  model/predictor.cpp
  model/pretrained.cpp
  model/warm_start.cpp
  parallel/group.cpp
  parallel/lent_group.cpp
  parallel/mesh.cpp
  parallel/network.cpp
  parallel/piece.cpp
  parallel/pipe.cpp
  parallel/placement.cpp
  parallel/supervisor.cpp
  parallel/watch.cpp
  parallel/world.cpp
  plugins/catalog.cpp
  plugins/instance.cpp
  plugins/library.cpp
  plugins/listing.cpp
  plugins/trust.cpp
  plugins/values.cpp
  support/current_call.cpp
  support/files.cpp
  support/hash.cpp
  support/helpers.cpp
  support/machine.cpp
  support/messages.cpp
  support/peak_flops.cpp
  support/phase.cpp
  support/secrets.cpp
  support/signals.cpp
  support/stacks.cpp
  support/streams.cpp
  support/text.cpp
  support/trace.cpp
  train/answers.cpp
  train/assembly.cpp
  train/bests.cpp
  train/combinations.cpp
  train/data.cpp
  train/defaults.cpp
  train/directions.cpp
  train/evaluation.cpp
  train/exam.cpp
  train/generation.cpp
  train/gradients.cpp
  train/inputs.cpp
  train/logger_queue.cpp
  train/loggers.cpp
  train/metric.cpp
  train/monitors.cpp
  train/optimizer.cpp
  train/outputs.cpp
  train/passes.cpp
  train/planner.cpp
  train/progress.cpp
  train/prompt_layout.cpp
  train/replays.cpp
  train/round_trip.cpp
  train/runners.cpp
  train/schedule.cpp
  train/share.cpp
  train/step.cpp
  train/task.cpp
  train/trainer.cpp
  train/training.cpp
  train/unread_columns.cpp)
if(TRAINHOST_SANITIZE)
  # Only what the unit tests reach.
  get_target_property(sources trainhost_host SOURCES)
  list(FILTER sources INCLUDE
    REGEX "^(config|parallel|plugins|support)/|safetensors|sampler|sampling|strategy")
  set_property(TARGET trainhost_host PROPERTY SOURCES ${sources})
endif()
target_include_directories(trainhost_host PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_host
  PUBLIC trainhost::plugin_api fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE trainhost_tensor textio trainhost::toml trainhost::xxhash Boost::filesystem
          Boost::program_options OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE cli/command.cpp
  PROPERTY COMPILE_DEFINITIONS TRAINHOST_VERSION="${PROJECT_VERSION}")

add_executable(trainhost main.cpp)
target_link_libraries(trainhost PRIVATE trainhost_host)
set_target_properties(trainhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(product trainhost)
