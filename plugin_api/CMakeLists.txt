add_library(trainhost_plugin_api INTERFACE)
add_library(trainhost::plugin_api ALIAS trainhost_plugin_api)
target_include_directories(trainhost_plugin_api INTERFACE include)

include(cmake/TrainhostPlugin.cmake)
add_subdirectory(examples)
