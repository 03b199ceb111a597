add_test_plugin(task scoring SOURCES scoring.cpp LINK nlohmann_json::nlohmann_json)
