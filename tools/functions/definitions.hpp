// Finds the functions and methods in a source file, by its brackets or its indentation.
#pragma once

#include "common/source_code/lexer.hpp"

namespace trainhost {

struct Definition {
  // Counted from 1.
  size_t line;
  // Dedented, and without comments or a docstring.
  std::string text;
};

// In order. A function that is nested in another is part of that one, and constructors are left
// out.
std::vector<Definition> definitions_in(const source_code::Tokens& tokens);

}  // namespace trainhost
