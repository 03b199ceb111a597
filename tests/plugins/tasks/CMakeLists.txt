add_unit_tests(tasks
  SOURCES dictionary_test.cpp noise_test.cpp sequence_test.cpp
  LINK task_library)
add_test_plugin(model glass SOURCES glass.cpp LINK nlohmann_json::nlohmann_json)
