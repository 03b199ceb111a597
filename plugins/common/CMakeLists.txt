add_library(file_descriptor STATIC file_descriptor.cpp)

add_library(source_code STATIC
  source_code/extraction.cpp source_code/functions.cpp source_code/lexer.cpp source_code/problem.cpp)
target_link_libraries(source_code PUBLIC trainhost::plugin_api Boost::headers fmt::fmt)

if(TARGET trainhost::pcre2)
  add_library(regex STATIC regex.cpp)
  target_link_libraries(regex
    PUBLIC trainhost::plugin_api Boost::headers PRIVATE fmt::fmt trainhost::pcre2)
endif()

if(TARGET CURL::libcurl)
  add_library(http_client STATIC http/client.cpp)
  target_include_directories(http_client INTERFACE ..)
  target_link_libraries(http_client PRIVATE CURL::libcurl trainhost::plugin_api)
endif()

# Without these libraries, `bundle` leaves out the plugins that read text.
if(NOT TARGET ZLIB::ZLIB OR NOT TARGET trainhost::zstd)
  message(STATUS "Leaving out text_file and rows: they need zlib and zstd")
  return()
endif()

add_library(text_file STATIC text_file.cpp)
target_link_libraries(text_file PUBLIC textio Boost::headers PRIVATE ZLIB::ZLIB trainhost::zstd)

add_library(rows STATIC
  rows/cells.cpp
  rows/delimited.cpp
  rows/fields.cpp
  rows/json.cpp
  rows/layout.cpp
  rows/nested.cpp
  rows/parquet.cpp
  rows/reader.cpp
  rows/template.cpp)
target_link_libraries(rows
  PUBLIC text_file nlohmann_json::nlohmann_json
  PRIVATE ${CMAKE_DL_LIBS})

# Arrow is slow to load, so `rows` loads this module only when it meets a Parquet file.
if(TARGET trainhost::parquet)
  add_library(parquet_reader MODULE rows/parquet_module.cpp)
  target_link_libraries(parquet_reader
    PRIVATE trainhost::parquet trainhost::plugin_api nlohmann_json::nlohmann_json)
  target_link_options(parquet_reader PRIVATE LINKER:--no-undefined)
  set_target_properties(parquet_reader PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/trainhost")
  add_dependencies(product parquet_reader)
else()
  message(STATUS "Leaving out the reader of Parquet files: it needs libparquet")
endif()
