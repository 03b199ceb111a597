# The simulator takes CUDA's place in LibTorch, so that place must be free.
if(TARGET torch_cuda OR TRAINHOST_SANITIZE)
  return()
endif()

add_library(simulated_gpu OBJECT
  attention.cpp
  device.cpp
  graph.cpp
  memory.cpp
  nccl.cpp
  operators.cpp
  rules.cpp
  simulator.cpp
  trace.cpp
  traffic.cpp)
target_include_directories(simulated_gpu PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(simulated_gpu SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/host/gloo_stand_in")
target_link_libraries(simulated_gpu PUBLIC gpu_kernels trainhost::libtorch ${CMAKE_DL_LIBS})
# LibTorch's kernels do the computing, so optimising more would only lengthen the build.
target_compile_options(simulated_gpu PUBLIC -O1)

# The host's own objects, linked a second time. The simulator defines all of host/tensor/cuda.hpp,
# so the linker does not take without_cuda.cpp from the host's archive.
add_executable(trainhost_simulated "${PROJECT_SOURCE_DIR}/host/main.cpp")
target_link_libraries(trainhost_simulated PRIVATE simulated_gpu trainhost_host)
set_target_properties(trainhost_simulated PROPERTIES
  OUTPUT_NAME trainhost
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bin")
# The host looks for its bundled plugins in ../lib.
file(CREATE_LINK ../../lib "${CMAKE_CURRENT_BINARY_DIR}/lib" SYMBOLIC)

add_unit_tests(simulated_gpu SOURCES simulator_test.cpp LINK simulated_gpu)
