if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64")
  message(STATUS "Leaving out the runners: their sandbox needs Linux on x86-64 or AArch64")
  return()
endif()

# The first process of each sandbox. The C++ library is linked statically, since the shared one may
# not be visible in the sandbox, and loading it would slow the start of every candidate.
add_executable(sandbox-init
  sandbox_init/launch.cpp sandbox_init/main.cpp sandbox_init/resource_usage.cpp
  sandbox_init/seccomp_filter.cpp sandbox_init/supervisor.cpp)
target_link_libraries(sandbox-init PRIVATE file_descriptor)
target_link_options(sandbox-init PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(sandbox-init PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost/runner")

# Preloaded into programs that the user's tools build or run, so it needs only the C library.
add_library(candidate-launcher MODULE isolation/launcher.cpp)
target_link_libraries(candidate-launcher PRIVATE Threads::Threads)
target_compile_options(candidate-launcher PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(candidate-launcher PRIVATE
  -static-libstdc++ -static-libgcc -fno-sanitize=all LINKER:--gc-sections)
set_target_properties(candidate-launcher PROPERTIES PREFIX "" SUFFIX ""
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost/runner")

add_library(runner_library STATIC
  detokenize.cpp isolation/isolation.cpp isolation/signature.cpp problem_checks.cpp program.cpp
  runner.cpp sandbox/sandbox.cpp sandbox/tools.cpp toolchain.cpp verdict.cpp)
target_link_libraries(runner_library
  PUBLIC file_descriptor source_code trainhost::xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(runner_library PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(runner_library candidate-launcher sandbox-init)

# Runners find the tools that came with the libraries, with no environment activated.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /bin OUTPUT_VARIABLE tool_path)
list(JOIN tool_path : tool_path)
set_property(SOURCE sandbox/tools.cpp
  PROPERTY COMPILE_DEFINITIONS TRAINHOST_TOOL_PATH="${tool_path}")

# The drivers are compiled by the user's own tools, so the plugins hold them as string literals.
foreach(driver IN ITEMS
    Candidate.java Compiler.java Tests.java Values.java boundary.hh candidate.cc tests.cc driver.py)
  file(READ drivers/${driver} text)
  file(CONFIGURE OUTPUT ${driver}.inc CONTENT "R\"source(@text@)source\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS drivers/${driver})
endforeach()

bundle(runner command SOURCES command.cpp LINK runner_library)
bundle(runner cpp SOURCES cpp.cpp cpp_headers.cpp cpp_sources.cpp LINK runner_library)
bundle(runner java SOURCES java.cpp java_compilers.cpp java_sources.cpp LINK runner_library)
bundle(runner python SOURCES python.cpp LINK runner_library)
