# The tests build these sources for the CPU too, in tests/gpu_kernels.
if(NOT TARGET torch_cuda)
  return()
endif()

# LibTorch's package has set flags for its own kernels and architectures.
set(CMAKE_CUDA_FLAGS "")
add_library(gpu_device_code OBJECT
  activation.cu
  adamw.cu
  cross_entropy.cu
  join.cu
  paged_attention.cu
  residual.cu
  rotary.cu)
target_include_directories(gpu_device_code PRIVATE ${PROJECT_SOURCE_DIR})
# Later GPUs compile the PTX for 9.0 when they load it.
set_target_properties(gpu_device_code PROPERTIES
  CUDA_ARCHITECTURES "80-real;90"
  CUDA_STANDARD 20
  COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage")
if(TRAINHOST_WERROR)
  target_compile_options(gpu_device_code PRIVATE --Werror=all-warnings)
endif()

add_library(gpu_kernels STATIC cuda.cpp operators.cpp $<TARGET_OBJECTS:gpu_device_code>)
target_include_directories(gpu_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(gpu_kernels PRIVATE trainhost::libtorch)
