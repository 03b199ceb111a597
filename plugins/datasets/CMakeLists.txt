# Without these libraries, `bundle` leaves out the plugins that read text.
if(TARGET ZLIB::ZLIB AND TARGET trainhost::zstd)
  add_library(line_reader STATIC byte_stream.cpp line_reader.cpp)
  target_link_libraries(line_reader
    PUBLIC trainhost::plugin_api Boost::headers fmt::fmt
    PRIVATE ZLIB::ZLIB trainhost::zstd)

  add_library(json_lines STATIC json_lines.cpp)
  target_link_libraries(json_lines PUBLIC line_reader nlohmann_json::nlohmann_json)
else()
  message(STATUS "Leaving out line_reader and json_lines: they need zlib and zstd")
endif()

bundle(dataset code SOURCES code.cpp code_formats.cpp LINK code_source json_lines)
bundle(dataset conll SOURCES conll.cpp LINK line_reader)
bundle(dataset jsonl SOURCES jsonl.cpp LINK json_lines)
bundle(dataset parallel SOURCES parallel.cpp parallel_rows.cpp tsv.cpp LINK json_lines)
bundle(dataset text SOURCES text.cpp LINK line_reader)
bundle(dataset tokens SOURCES token_formats.cpp tokens.cpp LINK fmt::fmt)
