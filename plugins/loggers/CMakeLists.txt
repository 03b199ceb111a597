add_library(log_file STATIC log_file.cpp)
target_link_libraries(log_file PUBLIC trainhost::plugin_api fmt::fmt)

add_library(terminal STATIC terminal.cpp)
target_link_libraries(terminal PUBLIC Boost::headers fmt::fmt)

bundle(logger console SOURCES console.cpp LINK terminal)
bundle(logger csv SOURCES csv.cpp LINK log_file)
bundle(logger jsonl SOURCES jsonl.cpp LINK log_file nlohmann_json::nlohmann_json)
