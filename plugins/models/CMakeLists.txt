if(NOT TARGET hwy::hwy)
  message(STATUS "Leaving out the model plugins: they need Highway")
  return()
endif()

add_library(model_kernels STATIC
  kernels/activation.cpp
  kernels/amx.cpp
  kernels/attention.cpp
  kernels/cross_entropy.cpp
  kernels/layout.cpp
  kernels/norm.cpp
  kernels/parallel.cpp
  kernels/product.cpp
  kernels/rows.cpp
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
  operations/bundle.cpp
  operations/divided.cpp
  operations/flash.cpp
  operations/fused.cpp
  operations/head.cpp
  operations/plain.cpp
  operations/tiled.cpp)
target_link_libraries(model_operations PUBLIC model_kernels trainhost::libtorch trainhost::plugin_api)

add_library(model_layers STATIC
  adapters.cpp
  architecture.cpp
  huggingface/config.cpp
  huggingface/families.cpp
  huggingface/weights.cpp
  layers/decoding.cpp
  layers/pass.cpp
  layers/ring.cpp
  layers/scope.cpp
  layers/stack.cpp
  model.cpp)
target_link_libraries(model_layers PUBLIC model_operations PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

foreach(name IN ITEMS gpt bert transformer)
  bundle(model ${name} SOURCES ${name}.cpp LINK model_layers)
  add_dependencies(libtorch_users model_${name})
endforeach()
