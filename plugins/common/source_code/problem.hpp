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

// Makes a problem from HumanEval's fields. If `entry` is empty, the prompt's last function is
// tested.
Problem problem_from_prompt(std::string_view prompt, std::string_view tests, std::string_view entry,
                            Syntax syntax);
// Makes a problem from a TransCoder harness: a program with a TOFILL comment on a line of its own.
// Returns nothing if there is no such line.
std::optional<Problem> problem_from_harness(std::string_view program);

// The function that `continuation` completes, without its documentation or the class around it.
std::string whole_function(const Problem& problem, std::string_view continuation, Syntax syntax);
// A harness's reference function. Empty if it has none.
std::string gold_function(const Problem& problem, Syntax syntax);

}  // namespace source_code
