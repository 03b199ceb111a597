add_test_plugin(task inspector SOURCES inspector.cpp LINK nlohmann_json::nlohmann_json)

if(TARGET rows)
  add_unit_tests(readers SOURCES line_reader_test.cpp rows_test.cpp
    LINK rows ZLIB::ZLIB trainhost::zstd)
endif()
