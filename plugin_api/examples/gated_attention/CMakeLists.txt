cmake_minimum_required(VERSION 3.20)
project(gated_attention LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(trainhost REQUIRED)
trainhost_add_plugin(model gated_attention SOURCES gated_attention.cpp LINK trainhost::models
  DIRECTORY "${PROJECT_BINARY_DIR}")
