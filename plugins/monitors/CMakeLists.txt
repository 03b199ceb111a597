bundle(monitor nvml SOURCES nvml.cpp)
target_link_libraries(monitor_nvml PRIVATE ${CMAKE_DL_LIBS})
bundle(monitor openmetrics SOURCES openmetrics.cpp LINK http_client Boost::headers)
bundle(monitor system SOURCES system.cpp)
