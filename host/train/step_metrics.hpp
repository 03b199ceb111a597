#pragma once

#include "host/task/task_batch.hpp"
#include "host/train/loss_scaler.hpp"

namespace trainhost {

// What one step did, over all of its updates. But for the times, it is the same on all ranks.
struct StepMetrics {
  double learning_rate = 0;
  int64_t tokens = 0;
  int64_t examples = 0;
  // Of the forward and backward passes, if the model counts them.
  double flops = 0;
  double generating_seconds = 0;
  double testing_seconds = 0;
  // By the label of each task, and of each of its directions if it has several.
  std::map<std::string, Mean> losses{};
  // The name and the weight of each task that has a loss, in the tasks' order.
  Metrics loss_weights{};
  // The largest among the updates.
  std::optional<double> gradient_norm{};
  // The tasks whose update was skipped because their loss or gradient was not finite.
  std::vector<std::string> nonfinite_tasks{};
  // In fp16: the scale that the step ended with, and whether an update was skipped to lower it.
  std::optional<double> loss_scale{};
  bool has_overflowed = false;
  Metrics layer_norms{};

  // False if the step had no target to learn from.
  bool has_loss() const { return !losses.empty(); }
  // The weighted sum over the tasks, or NaN if there is none.
  double loss() const;

  void add_counts(std::span<const TaskBatch> batches);
  void add_update(std::span<const TaskBatch> batches, const UpdateSums& sums,
                  UpdateVerdict verdict);
};

}  // namespace trainhost
