#pragma once

#include "host/config/experiment.hpp"
#include "host/support/phase.hpp"
#include "host/task/output_files.hpp"
#include "host/telemetry/goodput.hpp"
#include "host/tensor/tracing.hpp"
#include "host/train/train_state.hpp"

namespace trainhost {

// Times a run, and writes its folder's records: the config, the status, the events, traces and the
// tasks' outputs. It writes nothing before `start`, and on ranks other than the leader only traces.
class RunRecorder {
 public:
  // It keeps the times and the lengths of outputs in `state` up to date.
  RunRecorder(const Experiment& experiment, const Mesh& mesh, TrainState& state);

  const RunFolder& folder() const { return folder_; }
  // "STEM.EXTENSION" in the folder, with the rank's number if there are several.
  fs::path file_of_rank(const std::string& stem, const char* extension) const;
  double seconds_since_start() const { return since_start_.seconds(); }

  // Also moves aside what an earlier attempt wrote after the step that the run starts from.
  void start(const Json& owner, bool is_resumed);
  // Around each step. They trace those of health.profile_steps.
  void begin_step();
  void end_step();
  void append_outputs(const StepBatch& batch);
  void sync_outputs() const { outputs_.sync(); }

  // Any thread may call it.
  void write_status(std::string_view status, int64_t step, std::string_view reason = {}) const;
  // For something that has just ended, and took this long.
  void add_event(std::string_view name, double seconds = 0) const;

  // Records the final status, and tells the user where the time went and what was skipped.
  void finish(std::string_view status) const;
  void record_failure(std::string_view reason) const;
  // For a run that had finished before: a kill may have come before its last status was written.
  void confirm_done() const;

 private:
  const Experiment& experiment_;
  const Mesh& mesh_;
  TrainState& state_;
  RunFolder folder_;
  OutputFiles outputs_;
  // Set on the leader, by `start`.
  std::shared_ptr<GoodputTracker> goodput_;
  std::optional<Tracing> tracing_;
  Stopwatch since_start_;
  double seconds_before_start_ = 0;
  double training_seconds_before_step_ = 0;
};

}  // namespace trainhost
