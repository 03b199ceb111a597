add_executable(exporter exporter.cpp)
target_include_directories(exporter PRIVATE "${PROJECT_SOURCE_DIR}/plugins")
target_link_libraries(exporter PRIVATE trainhost::plugin_api ${CMAKE_DL_LIBS})
set_target_properties(exporter PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
