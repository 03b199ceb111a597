#pragma once

#include "host/health/inspector.hpp"
#include "host/train/loss_scale.hpp"
#include "host/train/optimizer.hpp"
#include "host/train/passes.hpp"
#include "host/train/planner.hpp"

namespace trainhost {

// Metrics by name, in the order in which they are logged.
using Numbers = std::vector<std::pair<std::string, double>>;
using Texts = std::vector<std::pair<std::string, std::string>>;

// What one step did. It is the same on all ranks.
struct StepResult {
  // By the label of each task, and of each of its directions if it has several.
  std::map<std::string, Mean> losses;
  // The weighted sum. Both are absent if the step had nothing to learn from.
  std::optional<double> loss;
  std::optional<double> gradient_norm;
  // The tasks whose update was skipped because it was not finite.
  std::vector<std::string> not_finite;
  // In fp16: the scale that the step ended with, and whether an update was skipped to lower it.
  std::optional<double> loss_scale;
  bool has_overflowed = false;
  // Of the passes, if the model counts them.
  double flops = 0;
};

// Trains on one step's shares.
class Stepper {
 public:
  // Gives the gradients their memory.
  Stepper(Assembly& assembly, const Planner& planner, Optimizer& optimizer, LossScale& loss_scale,
          Inspector& inspector);

  StepResult run(std::deque<Share>& shares, double rate);

 private:
  // Over all ranks.
  struct Sums {
    // For each share, and for each parameter.
    std::vector<double> losses;
    std::vector<bool> touched;
    double gradient_norm = 0;
  };

  size_t prepare(std::span<Share* const> shares) const;
  Sums add_gradients(std::span<Share* const> shares, size_t passes);
  Sums add_gradients_checked(std::span<Share* const> shares, size_t passes);
  void update(std::span<Share* const> shares, double rate, StepResult& result);

  Assembly& assembly_;
  const Mesh& mesh_;
  const Planner& planner_;
  Optimizer& optimizer_;
  LossScale& loss_scale_;
  Inspector& inspector_;
  Gradients gradients_;
  Passes passes_;
  double clip_norm_;
  bool is_joint_;
};

}  // namespace trainhost
