# The sandbox in which the runners and make-tests run code.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64")
  message(STATUS "Leaving out the runners and make-tests: their sandbox needs Linux on x86-64 or AArch64")
  return()
endif()

# The first process of each sandbox. The C++ library is linked statically, since the shared one may
# not be visible in the sandbox, and loading it would slow the start of every candidate.
add_executable(sandbox-init
  init/launch.cpp init/main.cpp init/resource_usage.cpp
  init/seccomp_filter.cpp init/supervisor.cpp)
target_link_libraries(sandbox-init PRIVATE file_descriptor)
target_link_options(sandbox-init PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(sandbox-init PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost/runner")

add_library(sandbox STATIC sandbox.cpp toolchain.cpp tools.cpp verdict.cpp)
target_link_libraries(sandbox
  PUBLIC file_descriptor source_code trainhost::xxhash Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(sandbox sandbox-init)

# Runners find the tools that came with the libraries, with no environment activated.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /bin OUTPUT_VARIABLE tool_path)
list(JOIN tool_path : tool_path)
set_property(SOURCE tools.cpp
  PROPERTY COMPILE_DEFINITIONS TRAINHOST_TOOL_PATH="${tool_path}")
