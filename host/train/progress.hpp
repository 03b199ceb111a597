#pragma once

#include "host/train/step.hpp"

namespace trainhost {

// How far a run has come, and what it has to say of its last step. It is in every checkpoint.
struct Progress {
  int64_t step = 0;
  // The last step whose evaluation has finished.
  int64_t evaluated = -1;
  double seconds = 0;
  int64_t tokens = 0;
  int64_t examples = 0;
  Tally tokens_by_dataset{};
  // What became of records and steps that were not trained on in full, by "TASK: what".
  Tally tally{};
  int64_t bad_steps_in_a_row = 0;
  // The bytes in each task's file of outputs.
  Tally output_lengths{};
  // The last step's metrics and samples.
  Numbers numbers{};
  Texts samples{};
  // Those of `seconds` that went into the steps themselves.
  double step_seconds = 0;
  // Checkpoints before this step were saved under settings that kept more, and are never pruned.
  int64_t prunable_from = 0;

  static Progress load(const Json& saved);
  Json save() const;

  // Counts a step that has been trained, and tells the user of whatever is new in the tally.
  void add_step(const std::deque<Share>& shares, const StepResult& result, double rate);

 private:
  void count(const std::string& what);
};

}  // namespace trainhost
