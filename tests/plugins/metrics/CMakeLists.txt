add_test_plugin(task parrot SOURCES parrot.cpp)
