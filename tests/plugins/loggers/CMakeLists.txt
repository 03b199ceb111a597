add_unit_tests(loggers SOURCES csv_cell_test.cpp terminal_test.cpp LINK terminal)

add_test_plugin(logger unreliable SOURCES unreliable.cpp)
