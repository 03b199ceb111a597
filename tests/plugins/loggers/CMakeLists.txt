add_unit_tests(terminal SOURCES terminal_test.cpp LINK terminal)

add_test_plugin(logger unreliable SOURCES unreliable.cpp)
