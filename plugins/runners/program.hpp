// Assembles a test program from a problem and a candidate solution.
#pragma once

#include <trainhost/runner.hpp>
#include <variant>

#include "common/source_code/problem.hpp"

namespace runners {

using source_code::Problem;
using source_code::replace_all;
using source_code::Syntax;
using source_code::Token;
using source_code::Tokens;

// As a single source file, it would be imports + head + solution + tests.
struct Program {
  std::string head{};
  std::string solution{};
  std::string tests{};
  std::string entry{};
  // For tests that print "#Results: PASSED, ALL": the text that starts that line. Else empty.
  std::string results_tag{};
  // The name of the reference function in the head, if there is one.
  std::string reference{};
  // The problem's, whether or not the solution starts with it.
  std::string opening{};
  // Those of a Java candidate.
  std::string imports{};
  // Its tests may use this many times the runner's limits.
  int limit_scale = 1;

  // Whether the candidate's changes to its arguments are copied back to the tests.
  bool sees_changed_arguments() const;

  static auto fields(auto& self) {
    return std::tie(self.head, self.solution, self.tests, self.entry, self.results_tag,
                    self.reference, self.opening, self.imports, self.limit_scale);
  }
};

// A program's head, or a part of it, as the candidate may see it.
std::string without_reference(const std::string& code, const Program& program, Syntax syntax);

// Returns a verdict instead of a program if the candidate can be rejected without running it.
std::variant<Program, th::Ruling> assemble(const Problem& problem, std::string_view candidate,
                                           Syntax syntax, th_code_form form);

}  // namespace runners
