// Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks.
#pragma once

#include <string>
#include <vector>

namespace jinja {

struct Token {
  // The tags' own brackets, such as "{%" and "}}", are symbols.
  enum class Kind { kText, kName, kString, kInteger, kFloat, kSymbol, kEnd };

  Kind kind;
  // A string's escapes are resolved.
  std::string text;
  int line;
};

// The last token is kEnd.
std::vector<Token> tokenize(std::string_view source);

}  // namespace jinja
