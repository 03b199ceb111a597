// Finds the verdicts that say more about the problem than about its candidate.
#pragma once

#include "runners/language.hpp"
#include "runners/memo.hpp"

namespace runners {

// Each check costs a run, so it is made once for a problem, and only when a verdict depends on it.
class ProblemChecks {
 public:
  // Returns the candidate's ruling, or `unjudgeable` if the problem is at fault. `problem` is a
  // serialised Problem.
  th::Ruling review(th::Ruling ruling, std::string_view problem, const Program& program,
                    Language& language, const std::stop_token& stop);

 private:
  static constexpr size_t kMaxProblems = 200'000;

  Memo<bool> passes_stubs_{kMaxProblems};
  Memo<th::Ruling> reference_rulings_{kMaxProblems};
};

}  // namespace runners
