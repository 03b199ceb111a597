#pragma once

#include "host/train/step_metrics.hpp"

namespace trainhost {

// How far a run has come, and the metrics of its last step.
struct TrainState : Stateful {
  int64_t step = 0;
  // The last step whose evaluation has finished.
  int64_t evaluated_step = -1;
  // The run's time over all its restarts, and the part of it that went into the steps themselves.
  double seconds = 0;
  double step_seconds = 0;
  int64_t tokens = 0;
  int64_t examples = 0;
  Counters tokens_by_dataset;
  // The records and steps that were not trained on in full, by "TASK: what happened".
  Counters counters;
  int64_t nonfinite_steps_in_a_row = 0;
  // The bytes in each task's file of outputs.
  Counters output_lengths;
  // Of the last step.
  Metrics metrics;
  NamedTexts samples;
  // Checkpoints before this step were saved under settings that kept more, and are never pruned.
  int64_t prunable_from = 0;

  bool last_step_nonfinite() const { return nonfinite_steps_in_a_row > 0; }
  // False at step 0, and if `every` is 0.
  bool is_at_multiple_of(int64_t every) const { return every > 0 && step > 0 && step % every == 0; }

  // Counts a step that has been trained, and warns of each kind of event that `counters` gains.
  void advance(const StepBatch& batch, const StepMetrics& result);

  Json save(CheckpointDraft& draft) const override;
  void load(const Json& entry, const Checkpoint& checkpoint) override;

 private:
  void count(const std::string& what);
  void collect_metrics(const StepBatch& batch, const StepMetrics& result);
};

}  // namespace trainhost
