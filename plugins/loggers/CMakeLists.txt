add_library(log_file STATIC log_file.cpp)
target_link_libraries(log_file PUBLIC trainhost::plugin_api fmt::fmt Boost::headers)

add_library(terminal STATIC terminal.cpp)
target_link_libraries(terminal PUBLIC Boost::headers fmt::fmt)

# The user's own Python runs it, so the plugin holds it as a string literal.
file(READ wandb_helper.py text)
file(CONFIGURE OUTPUT wandb_helper.py.inc CONTENT "R\"source(@text@)source\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wandb_helper.py)

bundle(logger console SOURCES console.cpp LINK terminal)
bundle(logger csv SOURCES csv.cpp LINK log_file)
bundle(logger jsonl SOURCES jsonl.cpp LINK log_file nlohmann_json::nlohmann_json)
bundle(logger mlflow SOURCES mlflow.cpp mlflow_server.cpp
  LINK http_client Boost::headers fmt::fmt nlohmann_json::nlohmann_json)
bundle(logger prometheus SOURCES prometheus.cpp http_server.cpp
  LINK trainhost::httplib Boost::headers fmt::fmt Threads::Threads)
bundle(logger tensorboard SOURCES tensorboard.cpp events.cpp LINK log_file)
bundle(logger wandb SOURCES wandb.cpp LINK file_descriptor fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(logger_wandb PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
