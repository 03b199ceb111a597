if(NOT TARGET torch_cuda)
  find_package(Boost CONFIG REQUIRED COMPONENTS context)
  add_library(gpu_kernels STATIC
    "${PROJECT_SOURCE_DIR}/gpu_kernels/operators.cpp" kernels_on_cpu.cpp thread_block.cpp)
  # The shim's macros must not reach LibTorch's headers.
  set_target_properties(gpu_kernels PROPERTIES UNITY_BUILD OFF)
  target_include_directories(gpu_kernels PUBLIC "${PROJECT_SOURCE_DIR}" PRIVATE shim)
  target_link_libraries(gpu_kernels PUBLIC trainhost::libtorch Boost::context)
  set_source_files_properties(kernels_on_cpu.cpp thread_block.cpp PROPERTIES COMPILE_OPTIONS -O2)
  add_unit_tests(thread_block SOURCES thread_block_test.cpp LINK gpu_kernels)
endif()

if(TARGET model_operations AND Catch2_FOUND)
  add_unit_tests(gpu_kernels SOURCES kernels_test.cpp LINK gpu_kernels model_operations)
  if(TRAINHOST_SANITIZE)
    # The simulated GPU is not built with the sanitizers, so the kernels get the CPU's tensors.
    target_compile_definitions(gpu_kernels_tests PRIVATE TEST_DEVICE=CPU)
  else()
    target_compile_definitions(gpu_kernels_tests PRIVATE TEST_DEVICE=CUDA)
    target_link_libraries(gpu_kernels_tests PRIVATE $<TARGET_NAME_IF_EXISTS:simulated_gpu>)
  endif()
endif()
