add_test_plugin(monitor unreliable SOURCES unreliable.cpp)
