add_test_plugin(task faulty SOURCES faulty.cpp)
