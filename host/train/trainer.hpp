#pragma once

#include "host/eval/best_metrics.hpp"
#include "host/eval/evaluator.hpp"
#include "host/task/data_loader.hpp"
#include "host/telemetry/loggers.hpp"
#include "host/telemetry/monitors.hpp"
#include "host/telemetry/throughput.hpp"
#include "host/train/checkpoint_policy.hpp"
#include "host/train/health_checks.hpp"
#include "host/train/lr_schedule.hpp"
#include "host/train/memory.hpp"
#include "host/train/optimizer.hpp"
#include "host/train/pipeline_schedule.hpp"
#include "host/train/run_recorder.hpp"
#include "host/train/weight_average.hpp"

namespace trainhost {

enum class ExitReason {
  kDone,
  // By --stop-after or the kill file.
  kStoppedAsAsked,
  // By a signal or train.max_minutes.
  kInterrupted,
};

// Trains a model. All ranks make the same calls, and the leader alone writes the run folder.
// trainer.cpp has the loop and the step, and trainer_setup.cpp what comes before them.
class Trainer {
 public:
  // Checks all that can be checked before step 1, and writes only to the token cache. `resumed` is
  // the checkpoint that `context` was made from, or null.
  Trainer(Experiment& experiment, Datasets& data, ModelContext& context, const Checkpoint* resumed);

  // Gives the weights, the gradients and the optimizer's state their memory and values. Call it
  // before any function below that computes.
  void allocate();
  // Scores one record of each set, so that a metric which does not suit its task fails early.
  void check_metrics() const { evaluator_.smoke_test(state_.step); }

  // Trains until the run's end, the step `stop_after`, the kill file, a signal or
  // train.max_minutes. The leader must have locked the run folder, and records `owner` in it.
  ExitReason run(const Json& owner, std::optional<int64_t> stop_after);

  // The parts of `run`, for a dry run or a benchmark. These leave the run folder alone.
  StepMetrics train_step();
  EvalReport evaluate(const fs::path& hypotheses);
  void save_to(const fs::path& folder);
  // The speed of the steps since the last call.
  Metrics take_throughput() { return throughput_.take(); }

  const TrainState& state() const { return state_; }
  int64_t last_step() const { return loader_.last_step(); }
  std::optional<int64_t> micro_batch_tokens() const { return loader_.micro_batch_tokens(); }
  // By config key, the paths and hashes of the files that the run depends on.
  const Json& inputs() const { return inputs_; }
  // For the banner and `trainhost check`.
  NamedTexts facts() const;

 private:
  using UpdateResult = std::pair<UpdateSums, UpdateVerdict>;

  ExitReason train(std::optional<int64_t> stop_after);
  void train_on(std::span<TaskBatch> batches, StepMetrics& metrics);
  void update(std::span<TaskBatch> batches, size_t micro_batches, StepMetrics& metrics);
  UpdateResult read_then_step(const PendingSums& pending, double rate);
  UpdateResult step_then_read(const PendingSums& pending, double rate);
  std::optional<ExitReason> poll_all_ranks(std::optional<int64_t> stop_after);
  void end_step(const StepMetrics& metrics);
  void log_step();
  EvalReport evaluate_and_track_best();
  void save_checkpoint();
  Json save_model(CheckpointDraft& draft) const;
  ExitReason save_and_exit(ExitReason reason);
  void check_has_learnt() const;

  bool is_done() const;
  bool evaluation_due() const;
  bool log_due() const;

  const Experiment& experiment_;
  const Config& config_;
  ModelContext& context_;
  const Mesh& mesh_;
  const Checkpoint* resumed_;
  Json inputs_;

  TrainState state_;
  Loggers loggers_;
  Monitors monitors_;
  Optimizer optimizer_;
  DataLoader loader_;
  Evaluator evaluator_;
  BestMetrics best_;
  LossScaler loss_scaler_;
  LrSchedule schedule_;
  HealthChecks health_;
  MemoryEstimate memory_;
  ThroughputMeter throughput_;
  RunRecorder recorder_;
  CheckpointPolicy checkpoints_;

  // Made by `allocate`.
  std::unique_ptr<Gradients> gradients_;
  std::unique_ptr<PipelineSchedule> pipeline_;
  std::unique_ptr<WeightAverage> average_;

  Checkpointer checkpointer_;  // Last, so that its thread ends before the members that it uses.
};

// Prints a note if the file of health.kill_file exists.
bool has_kill_file(const HealthConfig& health);

}  // namespace trainhost
