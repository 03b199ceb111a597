add_test_plugin(task echo SOURCES echo.cpp)
