# Turns bytes into lines of text, in one way for the host and the bundled plugins.
add_library(textio STATIC byte_stream.cpp decoder.cpp line_reader.cpp names.cpp)
target_include_directories(textio PUBLIC include)
target_link_libraries(textio PUBLIC trainhost::plugin_api fmt::fmt PRIVATE ICU::uc)
