add_test_plugin(task faulty SOURCES faulty.cpp)
add_test_plugin(model faulty SOURCES faulty_model.cpp)
