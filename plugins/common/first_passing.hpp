// Finds each problem's best candidate that passes its tests, without testing all the others.
#pragma once

#include <trainhost/runner.hpp>

namespace common {

struct RankedCandidates {
  std::string_view problem;
  // The best first.
  std::vector<std::string> candidates;
};

struct SearchResult {
  // The rank of the first candidate that passed, from 0.
  std::optional<size_t> passed_rank{};
  // The verdict of the candidate of rank 0, unless any candidate showed the problem's own fault.
  th_verdict first_verdict = TH_VERDICT_NO_SOLUTION;

  bool is_unjudgeable() const { return first_verdict == TH_VERDICT_UNJUDGEABLE; }
  bool is_settled() const { return passed_rank || is_unjudgeable(); }
};

// Most problems are settled by an early candidate, and a test may cost a compilation. So it tests
// in rounds that double: rank 0, rank 1, ranks 2 and 3, and so on.
inline std::vector<SearchResult> find_first_passing(const th::Judge& judge,
                                                    std::span<const RankedCandidates> problems) {
  std::vector<SearchResult> outcomes(problems.size());
  for (size_t begin = 0, end = 1;; begin = std::exchange(end, 2 * end)) {
    std::vector<th::Trial> trials;
    std::vector<std::pair<size_t, size_t>> entries;
    for (size_t i = 0; i < problems.size(); ++i) {
      const auto& [problem, candidates] = problems[i];
      if (outcomes[i].is_settled()) continue;
      for (size_t rank = begin; rank < std::min(end, candidates.size()); ++rank) {
        trials.push_back({problem, candidates[rank]});
        entries.emplace_back(i, rank);
      }
    }
    if (trials.empty()) return outcomes;
    const std::vector<th::Ruling> rulings = judge.judge(trials);
    for (size_t trial = 0; trial < trials.size(); ++trial) {
      const auto [problem_index, rank] = entries[trial];
      SearchResult& outcome = outcomes[problem_index];
      if (outcome.is_settled()) continue;
      const th_verdict verdict = rulings[trial].verdict;
      if (rank == 0 || verdict == TH_VERDICT_UNJUDGEABLE) outcome.first_verdict = verdict;
      if (verdict == TH_VERDICT_PASSED) outcome.passed_rank = rank;
    }
  }
}

}  // namespace common
