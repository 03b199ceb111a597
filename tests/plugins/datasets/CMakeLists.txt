add_test_plugin(task witness SOURCES witness.cpp LINK nlohmann_json::nlohmann_json)

if(TARGET line_reader)
  add_unit_tests(line_reader SOURCES line_reader_test.cpp
    LINK line_reader ZLIB::ZLIB trainhost::zstd)
endif()
