add_unit_tests(terminal SOURCES terminal_test.cpp LINK terminal)
target_include_directories(terminal_tests PRIVATE "${PROJECT_SOURCE_DIR}/plugins")
