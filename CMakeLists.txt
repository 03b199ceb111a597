cmake_minimum_required(VERSION 3.25)
project(trainhost VERSION 0.1.0 LANGUAGES C CXX)

option(TRAINHOST_TESTS "Build the tests' plugins, and with Catch2 the unit tests" ON)
option(TRAINHOST_WERROR "Treat warnings as errors" OFF)
option(TRAINHOST_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Compiler.cmake)

# The host and its bundled plugins, without the tests.
add_custom_target(product)
# All that depends on which LibTorch it is built with.
add_custom_target(libtorch_users)

add_subdirectory(plugin_api)
add_subdirectory(textio)
add_subdirectory(jinja)
add_subdirectory(gpu_kernels)
add_subdirectory(host)
add_subdirectory(plugins)
add_subdirectory(tools)
if(TRAINHOST_TESTS)
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
