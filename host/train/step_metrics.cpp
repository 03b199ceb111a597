#include "host/train/step_metrics.hpp"

namespace trainhost {

double StepMetrics::loss() const {
  double sum = has_loss() ? 0 : NAN;
  for (const auto& [task, weight] : loss_weights) sum += weight * losses.at(task).value();
  return sum;
}

void StepMetrics::add_counts(std::span<const TaskBatch> batches) {
  for (const TaskBatch& batch : batches) {
    tokens += batch.stats.tokens;
    examples += batch.stats.examples;
    flops += batch.stats.flops * batch.task->updates_per_step();
    generating_seconds += batch.output.rollouts.generating_seconds;
    testing_seconds += batch.output.rollouts.testing_seconds;
  }
}

void StepMetrics::add_update(std::span<const TaskBatch> batches, const UpdateSums& sums,
                             UpdateVerdict verdict) {
  // A gradient that is not finite is blamed on all tasks, unless some have a loss that is not.
  const bool blames_all = verdict == UpdateVerdict::kNonFinite && sums.are_losses_finite();
  for (size_t i = 0; i < batches.size(); ++i) {
    const Mean mean{sums.losses[i], batches[i].stats.count};
    if (mean.count == 0) continue;
    const std::string& task = batches[i].task->name();
    const std::string label = batches[i].label();
    if (!losses.contains(task)) loss_weights.emplace_back(task, batches[i].weight);
    losses[task] += mean;
    if (label != task) losses[label] += mean;
    if (blames_all || !std::isfinite(mean.sum)) nonfinite_tasks.push_back(label);
  }
  if (verdict == UpdateVerdict::kOverflow) {
    has_overflowed = true;
  } else if (!gradient_norm || !(sums.gradient_norm <= *gradient_norm)) {
    gradient_norm = sums.gradient_norm;
  }
}

}  // namespace trainhost
