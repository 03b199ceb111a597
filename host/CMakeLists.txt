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
  target_link_libraries(trainhost_tensor PRIVATE gpu_kernels)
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
add_library(trainhost_tensor_alone MODULE EXCLUDE_FROM_ALL
  support/machine.cpp support/text.cpp support/trace.cpp)
target_include_directories(trainhost_tensor_alone PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_tensor_alone PRIVATE trainhost_tensor nlohmann_json::nlohmann_json)
target_link_options(trainhost_tensor_alone PRIVATE LINKER:--no-undefined)
add_dependencies(libtorch_users trainhost_tensor_alone)

add_library(trainhost_host STATIC
  checkpoint/checkpoint.cpp
  checkpoint/checkpointer.cpp
  checkpoint/plugin_state.cpp
  checkpoint/run_folder.cpp
  checkpoint/safetensors.cpp
  cli/chat.cpp
  cli/check.cpp
  cli/command.cpp
  cli/completion.cpp
  cli/delegated.cpp
  cli/eval.cpp
  cli/example_printer.cpp
  cli/experiment_loader.cpp
  cli/generate.cpp
  cli/generation_flags.cpp
  cli/lines.cpp
  cli/predict.cpp
  cli/published_config.cpp
  cli/run.cpp
  cli/run_start.cpp
  cli/stored_config.cpp
  cli/tokenize.cpp
  config/changes.cpp
  config/data_plugin.cpp
  config/document.cpp
  config/experiment.cpp
  config/migration.cpp
  config/plugin.cpp
  config/schema.cpp
  config/section.cpp
  config/tables.cpp
  config/types.cpp
  data/cache.cpp
  data/chat_encoder.cpp
  data/chat_template.cpp
  data/corpus.cpp
  data/corpus_writer.cpp
  data/dataset.cpp
  data/datasets.cpp
  data/directions.cpp
  data/records.cpp
  data/sampler.cpp
  data/stratified_split.cpp
  data/token_cache.cpp
  data/vocabulary.cpp
  eval/best_metrics.cpp
  eval/eval_set.cpp
  eval/evaluator.cpp
  generate/decode_batch.cpp
  generate/device_sampling.cpp
  generate/engine.cpp
  generate/logits_processors.cpp
  generate/predictor_adapter.cpp
  generate/sampling.cpp
  generate/search.cpp
  generate/strategy.cpp
  model/batch.cpp
  model/block_runner.cpp
  model/bucket.cpp
  model/example.cpp
  model/generation_config.cpp
  model/huggingface.cpp
  model/model.cpp
  model/model_output.cpp
  model/parameter_rules.cpp
  model/parameters.cpp
  model/peft.cpp
  model/predictor.cpp
  model/pretrained.cpp
  model/state_dict.cpp
  model/warm_start.cpp
  parallel/group.cpp
  parallel/group_adapter.cpp
  parallel/heartbeat.cpp
  parallel/launch_info.cpp
  parallel/mesh.cpp
  parallel/network.cpp
  parallel/pipeline_link.cpp
  parallel/shard.cpp
  parallel/supervisor.cpp
  parallel/world.cpp
  plugins/catalog.cpp
  plugins/instance.cpp
  plugins/library.cpp
  plugins/trust.cpp
  plugins/values.cpp
  support/current_call.cpp
  support/files.cpp
  support/hash.cpp
  support/helpers.cpp
  support/machine.cpp
  support/messages.cpp
  support/metrics.cpp
  support/peak_flops.cpp
  support/phase.cpp
  support/secrets.cpp
  support/signals.cpp
  support/stacks.cpp
  support/streams.cpp
  support/text.cpp
  support/toml.cpp
  support/trace.cpp
  task/chat_generator.cpp
  task/compatibility.cpp
  task/data_loader.cpp
  task/defaults.cpp
  task/frozen_model.cpp
  task/metric.cpp
  task/model_context.cpp
  task/output_files.cpp
  task/rewards.cpp
  task/round_trip.cpp
  task/run_inputs.cpp
  task/runners.cpp
  task/task.cpp
  task/task_batch.cpp
  task/task_output.cpp
  task/task_services.cpp
  task/text_generator.cpp
  task/unread_columns.cpp
  telemetry/goodput.cpp
  telemetry/logger_queue.cpp
  telemetry/loggers.cpp
  telemetry/monitors.cpp
  telemetry/throughput.cpp
  telemetry/watchdog.cpp
  train/checkpoint_policy.cpp
  train/cuda_graphs.cpp
  train/gradients.cpp
  train/health_checks.cpp
  train/lr_schedule.cpp
  train/memory.cpp
  train/optimizer.cpp
  train/pipeline_schedule.cpp
  train/run_recorder.cpp
  train/step_metrics.cpp
  train/train_state.cpp
  train/trainer.cpp
  train/trainer_setup.cpp
  train/whole_parameters.cpp)
target_include_directories(trainhost_host PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(trainhost_host
  PUBLIC trainhost::plugin_api jinja fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE trainhost_tensor textio trainhost::toml trainhost::xxhash Boost::filesystem
          Boost::program_options OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE cli/command.cpp
  PROPERTY COMPILE_DEFINITIONS TRAINHOST_VERSION="${PROJECT_VERSION}")

add_executable(trainhost main.cpp)
target_link_libraries(trainhost PRIVATE trainhost_host)
set_target_properties(trainhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(product trainhost)
