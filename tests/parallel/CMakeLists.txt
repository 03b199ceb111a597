# On the GPU of a build with CUDA, and otherwise on the simulated one. Under the sanitizers there is
# neither.
if(NOT TRAINHOST_SANITIZE)
  add_unit_tests(collectives
    SOURCES collectives_test.cpp
    LINK $<TARGET_NAME_IF_EXISTS:simulated_gpu> trainhost_host)
endif()
