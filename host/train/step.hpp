#pragma once

#include "host/train/optimizer.hpp"
#include "host/train/planner.hpp"

namespace trainhost {

// Metrics by name, in the order in which they are logged.
using Numbers = std::vector<std::pair<std::string, double>>;
using Texts = std::vector<std::pair<std::string, std::string>>;

// What one step did.
struct StepResult {
  // By the label of each task, and of each of its directions if it has several.
  std::map<std::string, Mean> losses;
  // The weighted sum. Both are absent if the step had nothing to learn from.
  std::optional<double> loss;
  std::optional<double> gradient_norm;
  // The tasks whose update was skipped because it was not finite.
  std::vector<std::string> not_finite;
  int64_t tokens = 0;
  int64_t examples = 0;
};

// Trains on one step's shares.
class Stepper {
 public:
  Stepper(Assembly& assembly, const Planner& planner, Optimizer& optimizer);

  StepResult run(std::deque<Share>& shares, double rate);

 private:
  void update(const std::vector<Share*>& shares, double rate, StepResult& result);
  double add_gradients(const Share& share, double scale) const;

  Assembly& assembly_;
  const Planner& planner_;
  Optimizer& optimizer_;
  double clip_norm_;
  bool is_joint_;
};

}  // namespace trainhost
