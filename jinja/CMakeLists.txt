# Renders the Jinja of chat templates. No packaged C++ engine does, and none says which of the
# output is the template's own.
add_library(jinja STATIC
  builtins.cpp
  filters.cpp
  interpreter.cpp
  lexer.cpp
  methods.cpp
  operators.cpp
  parser.cpp
  printing.cpp
  scopes.cpp
  strings.cpp
  value.cpp)
target_include_directories(jinja PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(jinja PUBLIC nlohmann_json::nlohmann_json PRIVATE fmt::fmt ICU::uc)
