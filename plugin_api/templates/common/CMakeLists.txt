cmake_minimum_required(VERSION 3.20)
project(@NAME@ LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(trainhost REQUIRED)
trainhost_add_plugin(@KIND@ @NAME@ SOURCES @NAME@.cpp DIRECTORY "${PROJECT_BINARY_DIR}")

# In trainhost's own prefix, configs then find it by name.
install(TARGETS @KIND@_@NAME@ DESTINATION lib/trainhost/@KIND@)
