add_unit_tests(tasks
  SOURCES dictionary_test.cpp noise_test.cpp sequence_test.cpp
  LINK task_library)
add_test_plugin(model recorder SOURCES recorder.cpp LINK nlohmann_json::nlohmann_json)
