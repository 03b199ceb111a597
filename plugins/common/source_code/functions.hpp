// Finding the functions that some code defines, and renaming one.
#pragma once

#include "common/source_code/lexer.hpp"

namespace source_code {

// A function's definition, as indices of tokens.
struct Function {
  int first;
  int name;
  // The `{` or `:` that starts its body.
  int body;
  // One past its last token.
  int end;
};

// The functions that are defined inside `depth` brackets, in order. The last may be unfinished.
std::vector<Function> functions_in(const Tokens& tokens, int depth = 0);

// The name `wanted` if such a function is defined, or else that of the first function that no other
// uses. Empty if there is no function.
std::string_view function_to_test(const Tokens& tokens, std::string_view wanted);

// Renames the function `from` to `to`. Members, keyword arguments, comments and literals with the
// same spelling are left alone.
std::string renamed(const Tokens& tokens, std::string_view from, std::string_view to);

}  // namespace source_code
