add_unit_tests(tasks
  SOURCES dictionary_test.cpp noise_test.cpp sequence_test.cpp
  LINK task_library)
