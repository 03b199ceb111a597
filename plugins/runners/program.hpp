// Putting a candidate into its problem.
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

// Joined in this order, the first three are the source file.
struct Program {
  std::string head{};
  std::string solution{};
  std::string tests{};
  std::string entry{};
  // If the tests print "#Results: PASSED, ALL", what they print in place of "#Results:".
  std::string results_tag{};

  static auto fields(auto& self) {
    return std::tie(self.head, self.solution, self.tests, self.entry, self.results_tag);
  }
};

// A ruling, if there is no need to run anything.
std::variant<Program, th::Ruling> assemble(Problem problem, std::string_view candidate,
                                           Syntax syntax);

}  // namespace runners
