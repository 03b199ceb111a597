#pragma once

#include "host/checkpoint/run_folder.hpp"
#include "host/eval/best_metrics.hpp"
#include "host/support/phase.hpp"
#include "host/train/train_state.hpp"

namespace trainhost {

// Decides when a run saves, and which of its checkpoints it keeps.
class CheckpointPolicy {
 public:
  explicit CheckpointPolicy(const Config& config) : config_(config) {}

  // Call it when training starts in `folder`. `resumed` is null for a new run.
  void start(const RunFolder& folder, const Checkpoint* resumed, TrainState& state,
             BestMetrics& best);

  // Whether the run folder has a checkpoint of the present state.
  bool is_saved() const { return is_saved_; }
  void mark_saved();
  void mark_unsaved() { is_saved_ = false; }

  // Whether checkpoint.every_minutes have passed, by this rank's clock.
  bool is_time_up() const;
  // Makes a checkpoint due, whatever the step.
  void request() { is_requested_ = true; }
  bool is_due(const TrainState& state) const;

  // Absent after a step that was not finite: diverged weights must not replace a good checkpoint.
  std::optional<Retention> retention(const TrainState& state, const BestMetrics& best) const;

 private:
  bool keeps_less_than(const Json& stored_config) const;

  const Config& config_;
  Stopwatch since_last_save_;
  bool is_saved_ = false;
  bool is_requested_ = false;
};

}  // namespace trainhost
