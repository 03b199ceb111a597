#pragma once

#include <set>

#include "host/train/step.hpp"

namespace trainhost {

// The best value so far of each metric that [eval] names, and the patience that is left.
class Bests {
 public:
  // `known` says of each score whether higher is better. `saved` is from `save`, or null.
  Bests(const Section& eval, std::map<std::string, bool> known, const Json& saved);

  // Takes an evaluation. Returns whether a metric of eval.best improved.
  bool record(int64_t step, const Numbers& numbers);

  // Drops the bests of other steps.
  void forget_all_but(int64_t step);

  bool is_out_of_patience() const;
  const std::string& stop_on() const { return stop_on_; }
  // The steps whose checkpoints must be kept.
  std::set<int64_t> steps() const;

  // By metric: its best value, that value's step, and the evaluations since.
  const Json& save() const { return state_; }

 private:
  std::vector<std::string> kept_;
  std::string stop_on_;
  std::optional<int64_t> patience_;
  std::map<std::string, bool> higher_is_better_;
  Json state_ = Json::object();
};

}  // namespace trainhost
