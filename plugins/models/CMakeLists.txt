if(NOT TARGET hwy::hwy)
  message(STATUS "Leaving out the model plugins: they need Highway")
  return()
endif()

add_library(model_kernels STATIC
  kernels/activation.cpp
  kernels/amx.cpp
  kernels/attention.cpp
  kernels/cached_attention.cpp
  kernels/cross_entropy.cpp
  kernels/layout.cpp
  kernels/matmul.cpp
  kernels/norm.cpp
  kernels/parallel.cpp
  kernels/rows.cpp
  kernels/streamed.cpp
  kernels/targets.cpp
  kernels/tiles.cpp)
# Highway includes each file again for every SIMD target.
set_target_properties(model_kernels PROPERTIES UNITY_BUILD OFF)
if(TRAINHOST_SANITIZE)
  # Unoptimised, their tests take longer than the whole build.
  target_compile_options(model_kernels PRIVATE -O1)
endif()
target_include_directories(model_kernels PUBLIC ..)
target_link_libraries(model_kernels PUBLIC hwy::hwy PRIVATE trainhost::libtorch)
# This leaves AVX-512 with and without bfloat16, AVX2 and the baseline on x86, and NEON on Arm. The
# kernels keep vectors in arrays, which rules out those whose size is unknown until run time.
set(unwanted_targets HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_SPR HWY_AVX10_2 HWY_ALL_SVE
  HWY_NEON_BF16 HWY_RVV)
list(JOIN unwanted_targets "|" unwanted_targets)
target_compile_definitions(model_kernels PUBLIC "HWY_DISABLED_TARGETS=(${unwanted_targets})")

add_library(model_operations STATIC
  operations/backward.cpp
  operations/flash.cpp
  operations/fused.cpp
  operations/gpu/attention.cpp
  operations/gpu/column_sums.cpp
  operations/gpu/head.cpp
  operations/gpu/operations.cpp
  operations/gpu/residual.cpp
  operations/gpu/self_check.cpp
  operations/head.cpp
  operations/packed_weights.cpp
  operations/plain.cpp
  operations/tensor_parallel.cpp
  operations/tile_batch.cpp
  operations/tiled.cpp)
target_link_libraries(model_operations PUBLIC model_kernels trainhost::libtorch trainhost::plugin_api)

# Options, families and Hugging Face's formats. These files do not include LibTorch.
add_library(model_families STATIC
  families/bart.cpp
  families/bert.cpp
  families/distilbert.cpp
  families/families.cpp
  families/gemma.cpp
  families/gpt2.cpp
  families/llama.cpp
  families/m2m100.cpp
  families/marian.cpp
  families/mistral.cpp
  families/neox.cpp
  families/phi3.cpp
  families/qwen.cpp
  families/roberta.cpp
  families/settings.cpp
  families/t5.cpp
  families/xlm.cpp
  huggingface/classifiers.cpp
  huggingface/config.cpp
  huggingface/peft.cpp
  huggingface/rope_keys.cpp
  huggingface/weights.cpp
  lora/merge.cpp
  lora/names.cpp
  options.cpp
  rotary.cpp
  spec.cpp)
target_link_libraries(model_families
  PUBLIC trainhost::plugin_api PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

add_library(model_components STATIC
  components/attention.cpp
  components/embedding.cpp
  components/head.cpp
  components/layer.cpp
  components/linear.cpp
  components/lora.cpp
  components/mlp.cpp
  components/parameters.cpp
  components/positions.cpp
  components/scope.cpp
  components/stack.cpp
  model.cpp
  passes/cached.cpp
  passes/decoding.cpp
  passes/kv_cache.cpp
  passes/packed.cpp
  passes/ring.cpp)
target_link_libraries(model_components PUBLIC model_families model_operations)
add_library(trainhost::models ALIAS model_components)
# Each is one batch however many files it has, because a second one would parse the headers again.
set_target_properties(model_families model_components PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

foreach(name IN ITEMS gpt bert transformer)
  bundle(model ${name} SOURCES ${name}.cpp LINK trainhost::models)
  add_dependencies(libtorch_users model_${name})
endforeach()

bundle(model exported
  SOURCES exported/archive.cpp exported/blocks.cpp exported/call_stack.cpp exported/graph.cpp
          exported/interpreter.cpp exported/operators.cpp exported/plugin.cpp exported/probe.cpp
          exported/roles.cpp
  LINK model_operations fmt::fmt nlohmann_json::nlohmann_json)
add_dependencies(libtorch_users model_exported)

# Third parties get the libraries and their public headers as trainhost::models. They go into the
# build folder's lib, which installing copies.
set(package "${PROJECT_BINARY_DIR}/lib/trainhost-models")
set_target_properties(model_components model_families model_operations model_kernels PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY "${package}")
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" components/*.hpp)
list(APPEND headers model.hpp spec.hpp operations/backward.hpp operations/operations.hpp
  kernels/activation.hpp kernels/attention.hpp kernels/dropout.hpp kernels/matrix.hpp
  kernels/norm.hpp)
foreach(header IN LISTS headers)
  add_custom_command(OUTPUT "${package}/include/models/${header}" DEPENDS ${header}
    COMMAND ${CMAKE_COMMAND} -E copy "${CMAKE_CURRENT_SOURCE_DIR}/${header}"
      "${package}/include/models/${header}")
endforeach()
list(TRANSFORM headers PREPEND "${package}/include/models/")
add_custom_target(model_headers ALL DEPENDS ${headers})
add_dependencies(product model_headers)
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/lib/cmake/trainhost/trainhostModels.cmake"
  INPUT trainhostModels.cmake.in)
