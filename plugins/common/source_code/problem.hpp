// What the `code` dataset hands to runners: a test program with a hole for the solution.
#pragma once

#include <optional>
#include <tuple>

#include "common/source_code/lexer.hpp"

namespace source_code {

// A whole function is tested as head + function + closing + tests, and what continues the prompt
// as head + opening + continuation + tests.
struct Problem {
  std::string head{};
  // The prompt from the function's first line on. Empty if there is no prompt.
  std::string opening{};
  // The braces that the head leaves open.
  std::string closing{};
  std::string tests{};
  // What the tests call the function.
  std::string entry{};

  static auto fields(auto& self) {
    return std::tie(self.head, self.opening, self.closing, self.tests, self.entry);
  }
};

// The names in TransCoder's harnesses.
inline constexpr std::string_view kFilledName = "f_filled";
inline constexpr std::string_view kGoldName = "f_gold";

// A HumanEval problem. Without an `entry`, the function is the prompt's last.
Problem problem_from_prompt(std::string_view prompt, std::string_view tests, std::string_view entry,
                            Syntax syntax);
// A program with a TOFILL comment on a line of its own. Nothing if it has none.
std::optional<Problem> problem_from_harness(std::string_view program);

// The function that `continuation` completes, without its documentation or the class around it.
std::string whole_function(const Problem& problem, std::string_view continuation, Syntax syntax);
// A harness's reference function. Empty if it has none.
std::string gold_function(const Problem& problem, Syntax syntax);

}  // namespace source_code
