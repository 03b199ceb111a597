// Finding the functions that some code defines, and renaming one.
#pragma once

#include "common/source_code/lexer.hpp"

namespace source_code {

// Indices of tokens.
struct Function {
  int first;
  int name;
  // The `{` or `:` that starts its body.
  int body;
  // One past its last token.
  int end;
};

// Those inside `depth` brackets, in order. The last may be unfinished.
std::vector<Function> functions_in(const Tokens& tokens, int depth = 0);

// The one called `wanted`, or else the first that no other uses. Empty if there is none.
std::string_view function_to_test(const Tokens& tokens, std::string_view wanted);

// The code with the function `from` called `to`. Members, keyword arguments, comments and literals
// that are spelt like it stay.
std::string renamed(const Tokens& tokens, std::string_view from, std::string_view to);

}  // namespace source_code
