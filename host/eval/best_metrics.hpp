#pragma once

#include <set>

#include "host/checkpoint/checkpointer.hpp"
#include "host/config/config.hpp"
#include "host/support/metrics.hpp"

namespace trainhost {

// The best value so far of each metric that [eval] names, and the patience that is left.
class BestMetrics : public Stateful {
 public:
  // `known` says of each score whether higher is better.
  BestMetrics(const EvalConfig& eval, std::map<std::string, bool> known);

  // Takes the metrics of an evaluation. Returns whether a metric of eval.best improved.
  bool update(int64_t step, const Metrics& metrics);

  // Drops the bests of other steps.
  void forget_all_but(int64_t step);

  bool is_out_of_patience() const;
  const std::string& stop_on() const { return stop_on_; }
  // The steps whose checkpoints must be kept.
  std::set<int64_t> steps() const;

  // By metric: its best value, that value's step, and the evaluations since.
  Json save(CheckpointDraft& /*draft*/) const override { return state_; }
  void load(const Json& entry, const Checkpoint& checkpoint) override;

 private:
  std::vector<std::string> kept_;
  std::string stop_on_;
  std::optional<int64_t> patience_;
  std::map<std::string, bool> higher_is_better_;
  Json state_ = Json::object();
};

}  // namespace trainhost
