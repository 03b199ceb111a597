// The functions to make tests for, from the JSON lines that extract-functions writes.
#pragma once

#include <stdexcept>

#include "common/source_code/lexer.hpp"
#include "host/support/files.hpp"

namespace make_tests {

using source_code::Syntax;
using source_code::Token;
using source_code::Tokens;

struct Function {
  std::string id;
  std::string language;
  // Empty if the text is not the definition of a free function or a Java method.
  std::string name;
  // The functions of the same file that it calls, and then its own definition.
  std::string code;

  Syntax syntax() const { return source_code::syntax_of(language); }
  Tokens tokens() const { return {code, syntax()}; }
};

// Thrown for a function that gets no tests. The message is the reason under which it is counted.
struct Skipped : std::runtime_error {
  explicit Skipped(const std::string& reason, std::string detail = "")
      : std::runtime_error(reason), detail(std::move(detail)) {}

  std::string detail;
};

std::vector<Function> read_functions(const std::vector<trainhost::fs::path>& files);

// Whether it calls one of the usual sources of the time, random numbers or the environment. Running
// it twice would not show that its result depends on the date.
bool reads_the_outside_world(const Function& function);

}  // namespace make_tests
