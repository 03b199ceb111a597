add_unit_tests(terminal SOURCES terminal_test.cpp LINK terminal)
