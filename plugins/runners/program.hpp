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

// The source file is head + solution + tests.
struct Program {
  std::string head{};
  std::string solution{};
  std::string tests{};
  std::string entry{};
  // For tests that print "#Results: PASSED, ALL": the text that replaces "#Results:". Else empty.
  std::string results_tag{};
  // The name of the reference function in the head, if there is one.
  std::string reference{};

  static auto fields(auto& self) {
    return std::tie(self.head, self.solution, self.tests, self.entry, self.results_tag,
                    self.reference);
  }
};

// Returns a verdict instead of a program if the candidate can be rejected without running it.
std::variant<Program, th::Ruling> assemble(Problem problem, std::string_view candidate,
                                           Syntax syntax, th_code_form form);

}  // namespace runners
