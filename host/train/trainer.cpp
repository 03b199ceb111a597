// The training loop and the step, from the top down.
#include "host/train/trainer.hpp"

#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/task/run_inputs.hpp"
#include "host/telemetry/watchdog.hpp"

namespace trainhost {
namespace {

constexpr const char* kAdviceOnDivergence =
    "Try a lower optimizer.lr, if need be from an earlier checkpoint, with --resume-from STEP.";

bool is_nonfinite_valid_loss(const Metrics::value_type& metric) {
  const auto& [name, value] = metric;
  return name.starts_with("valid/") && name.ends_with("/loss") && !std::isfinite(value);
}

}  // namespace

ExitReason Trainer::train(std::optional<int64_t> stop_after) {
  std::optional<ExitReason> stop = poll_all_ranks(stop_after);
  if (evaluation_due()) log_step();  // Step 0 of a warm start, or an evaluation that was cut short.
  while (!is_done()) {
    if (evaluation_due()) return save_and_exit(ExitReason::kInterrupted);  // A signal ended it.
    if (stop) return save_and_exit(*stop);
    if (checkpoints_.is_due(state_)) save_checkpoint();

    recorder_.begin_step();
    end_step(train_step());
    stop = poll_all_ranks(stop_after);
    if (log_due() || evaluation_due() || stop) log_step();
  }
  return save_and_exit(ExitReason::kDone);
}

StepMetrics Trainer::train_step() {
  const Phase phase(Phase::kStep);
  const Stopwatch stopwatch;
  const int64_t step = state_.step + 1;
  StepBatch batch = loader_.next(step);
  StepMetrics metrics{.learning_rate = schedule_.at(step)};
  health_.begin_step(step);

  if (config_.train.update == UpdateMode::kJoint) {
    train_on(batch, metrics);
  } else {
    for (TaskBatch& of_task : batch) train_on({&of_task, 1}, metrics);
  }
  commit_changes(batch);
  if (average_ && metrics.has_loss()) average_->update(step);

  recorder_.append_outputs(batch);
  metrics.loss_scale = loss_scaler_.value_if_needed();
  metrics.layer_norms = health_.layer_norms();
  state_.advance(batch, metrics);
  throughput_.add_step(metrics.tokens, metrics.examples, metrics.flops, stopwatch.seconds());
  throughput_.add_rollouts(metrics.generating_seconds, metrics.testing_seconds);
  return metrics;
}

void Trainer::train_on(std::span<TaskBatch> batches, StepMetrics& metrics) {
  loader_.prepare(batches);  // A task may generate text here, or run tests.
  const size_t micro_batches = all_gather_stats(batches, context_.predictor());
  metrics.add_counts(batches);
  update(batches, micro_batches, metrics);
  // Examples that are costly to make may serve for further updates.
  for (const std::span<TaskBatch> of_task : by_task(batches)) {
    for (int32_t done = 1; done < of_task.front().task->updates_per_step(); ++done) {
      update(of_task, micro_batches, metrics);
    }
  }
}

// One update of the weights, from the gradients of all of `batches`.
void Trainer::update(std::span<TaskBatch> batches, size_t micro_batches, StepMetrics& metrics) {
  if (!has_targets(batches)) return;

  const double scale = loss_scaler_.value();
  const auto compute_gradients = [&] {
    return gradients_->reduce(pipeline_->forward_backward(batches, micro_batches, scale), scale);
  };
  health_.before_gradients(batches, compute_gradients, *gradients_);
  const PendingSums pending = compute_gradients();
  health_.after_gradients(batches, pending.touched, scale);

  const auto [sums, verdict] = optimizer_.can_queue()
                                   ? step_then_read(pending, metrics.learning_rate)
                                   : read_then_step(pending, metrics.learning_rate);
  if (verdict == UpdateVerdict::kApply) health_.check_weights(optimizer_.plugin());
  metrics.add_update(batches, sums, verdict);
  for (size_t i = 0; i < batches.size(); ++i) {
    for (const auto& [name, mean] : sums.measures[i]) batches[i].stats.measures[name] += mean;
  }
}

Trainer::UpdateResult Trainer::read_then_step(const PendingSums& pending, double rate) {
  const UpdateSums sums = gradients_->read(pending);
  const UpdateVerdict verdict = loss_scaler_.judge(sums);
  if (verdict == UpdateVerdict::kApply) {
    const double clipping = clip_scale(sums.gradient_norm, config_.train.clip_norm);
    optimizer_.step(pending.touched, rate, clipping / pending.loss_scale);
  }
  gradients_->zero();
  return {sums, verdict};
}

// A GPU clips and skips by itself, so its step runs while the CPU reads the sums and goes on.
Trainer::UpdateResult Trainer::step_then_read(const PendingSums& pending, double rate) {
  optimizer_.queue_step(pending.touched, rate,
                        gradients_->device_scale(pending, config_.train.clip_norm));
  gradients_->zero(/*is_master_zeroed=*/true);
  const UpdateSums sums = gradients_->read(pending);
  const UpdateVerdict verdict = loss_scaler_.judge(sums);
  if (verdict != UpdateVerdict::kApply) optimizer_.discount_skipped(pending.touched);
  return {sums, verdict};
}

void Trainer::end_step(const StepMetrics& metrics) {
  recorder_.end_step();
  checkpointer_.check();
  checkpoints_.mark_unsaved();
  loggers_.progress(
      {sizeof(th_progress), state_.step, state_.seconds, metrics.loss(), state_.tokens});
  if (state_.nonfinite_steps_in_a_row > config_.health.max_bad_steps) {
    fail("{} steps in a row were not finite, the last in the task {}. {}",
         state_.nonfinite_steps_in_a_row, fmt::join(metrics.nonfinite_tasks, ", "),
         kAdviceOnDivergence);
  }
}

// Signals, clocks and files differ between ranks, so all act on what any one of them has seen.
std::optional<ExitReason> Trainer::poll_all_ranks(std::optional<int64_t> stop_after) {
  const bool is_out_of_time =
      recorder_.seconds_since_start() >= 60 * config_.train.max_minutes.value_or(INFINITY);
  const auto [is_interrupted, is_killed, is_time_to_save] =
      mesh_.all.any(std::array{stop_requested() || is_out_of_time, has_kill_file(config_.health),
                               checkpoints_.is_time_up()});
  if (is_time_to_save) checkpoints_.request();
  if (is_interrupted) return ExitReason::kInterrupted;
  if (is_killed || (stop_after && state_.step >= *stop_after)) return ExitReason::kStoppedAsAsked;
  return std::nullopt;
}

// Gives the loggers one report: the step's metrics, and those of its evaluation if that is due.
void Trainer::log_step() {
  const Phase phase(Phase::kLogging);
  std::ranges::move(throughput_.take(), std::back_inserter(state_.metrics));
  const EvalReport evaluation = evaluation_due() ? evaluate_and_track_best() : EvalReport{};
  Metrics all = state_.metrics;
  std::ranges::copy(evaluation.metrics, std::back_inserter(all));
  std::ranges::move(monitors_.latest(), std::back_inserter(all));
  loggers_.report(state_.step, state_.seconds, all);
  loggers_.texts(state_.step, state_.samples);
  loggers_.texts(state_.step, evaluation.samples);
  if (state_.last_step_nonfinite() && std::ranges::any_of(all, is_nonfinite_valid_loss)) {
    fail("the weights have diverged: neither this step nor its evaluation is finite. {}",
         kAdviceOnDivergence);
  }
}

// An evaluation that a signal cuts short gives an empty report, and stays due.
EvalReport Trainer::evaluate_and_track_best() {
  const int64_t step = state_.step;
  // Ranks cannot save together after a failure, so they save before the last evaluation.
  if (mesh_.all.size() > 1 && step >= last_step() && !checkpoints_.is_saved()) save_checkpoint();
  const Stopwatch stopwatch;
  try {
    EvalReport report = evaluate(config_.run.dir / fmt::format("hypotheses/step-{:08}", step));
    recorder_.add_event("evaluation", stopwatch.seconds());
    state_.evaluated_step = step;
    // The score of model.init is there to compare with, and is no result of this run.
    const bool is_baseline = step == 0 && last_step() > 0;
    if (!is_baseline && best_.update(step, report.metrics)) checkpoints_.request();
    checkpoints_.mark_unsaved();
    return report;
  } catch (const th::Error& error) {
    if (error.code() == TH_ERROR_INTERRUPTED) return {};
    // The weights are sound, though their evaluation failed.
    if (mesh_.all.size() == 1 && !checkpoints_.is_saved()) save_checkpoint();
    throw;
  }
}

EvalReport Trainer::evaluate(const fs::path& hypotheses) {
  const Phase phase(Phase::kEvaluation);
  const auto run_evaluator = [&] {
    return evaluator_.run(state_.step, micro_batch_tokens(), hypotheses);
  };
  return average_ ? average_->while_in_use(run_evaluator) : run_evaluator();
}

void Trainer::save_checkpoint() {
  const Phase phase(Phase::kCheckpoint);
  const Stopwatch stopwatch;
  const int64_t step = state_.step;
  recorder_.sync_outputs();
  checkpointer_.wait();
  if (mesh_.all.is_first()) recorder_.folder().make_room_for(step);
  const auto on_commit = [this, step, kept = checkpoints_.retention(state_, best_)] {
    recorder_.write_status("running", step);
    if (kept) recorder_.folder().prune(*kept);
  };
  checkpointer_.save(recorder_.folder().checkpoint_path(step),
                     std::bind_front(&Trainer::save_model, this), on_commit);
  recorder_.add_event("checkpoint", stopwatch.seconds());
  checkpoints_.mark_saved();
}

void Trainer::save_to(const fs::path& folder) {
  checkpointer_.save(folder, std::bind_front(&Trainer::save_model, this), [] {});
  checkpointer_.wait();
}

// The part of a checkpoint that every command reads, with or without a trainer.
Json Trainer::save_model(CheckpointDraft& draft) const {
  Json entries{{"step", state_.step},
               {"config", experiment_.to_json()},
               {"inputs", inputs_},
               {"libraries", library_hashes(experiment_)}};
  entries.update(context_.save(draft));
  return entries;
}

ExitReason Trainer::save_and_exit(ExitReason reason) {
  const Phase phase(Phase::kCheckpoint);
  if (!checkpoints_.is_saved()) save_checkpoint();
  checkpointer_.wait();
  const std::optional<Retention> kept = checkpoints_.retention(state_, best_);
  if (kept && mesh_.all.is_first()) recorder_.folder().prune(*kept);

  const bool has_finished = reason == ExitReason::kDone;
  if (has_finished) check_has_learnt();
  loggers_.finish(has_finished ? TH_DONE : TH_STOPPED);
  recorder_.finish(has_finished ? "done" : "stopped");
  if (!has_finished) return reason;
  if (state_.step < last_step()) {
    note("ending early: {} has not improved within eval.patience", best_.stop_on());
  }
  note("finished at step {}, saved in {}", state_.step,
       recorder_.folder().checkpoint_path(state_.step));
  return reason;
}

void Trainer::check_has_learnt() const {
  if (state_.step == 0 || optimizer_.has_updated()) return;
  fail("none of the {} steps updated the weights, so the run has learnt nothing{}", state_.step,
       state_.counters.empty() ? "" : ": " + describe(state_.counters));
}

bool Trainer::is_done() const {
  return !evaluation_due() && (state_.step >= last_step() || best_.is_out_of_patience());
}

bool Trainer::evaluation_due() const {
  const int64_t step = state_.step;
  const bool is_warm_start = step == 0 && config_.model.init && evaluator_.has_data();
  return state_.evaluated_step != step &&
         (step >= last_step() || state_.is_at_multiple_of(config_.eval.every) || is_warm_start);
}

bool Trainer::log_due() const {
  return state_.is_at_multiple_of(config_.train.log_every) || state_.last_step_nonfinite();
}

// Around the loop: starts what watches it, and records how it ended.
ExitReason Trainer::run(const Json& owner, std::optional<int64_t> stop_after) {
  defer_signals();
  checkpoints_.start(recorder_.folder(), resumed_, state_, best_);
  const int64_t first_step = state_.step;
  const auto had_finished = [&] {
    return is_done() && checkpoints_.is_saved() && recorder_.folder().steps().back() == first_step;
  };
  if (mesh_.all.broadcast_result(had_finished) == true) {
    check_has_learnt();
    recorder_.confirm_done();
    note("this run finished at step {}, so nothing was trained. --fresh starts over.", first_step);
    return ExitReason::kDone;
  }
  try {
    recorder_.start(owner, resumed_ != nullptr);
    monitors_.start();
    // A step whose evaluation was cut short is logged again.
    const bool is_logged = resumed_ != nullptr && !evaluation_due();
    loggers_.start(is_logged ? first_step + 1 : first_step, last_step(), facts());
    const Watchdog watchdog(config_.health, recorder_.file_of_rank("stacks", "txt"),
                            {.is_idle = std::bind_front(&Monitors::is_idle, &monitors_),
                             .give_up = std::bind_front(&World::give_up, &mesh_.world())});
    return train(stop_after);
  } catch (const std::exception& error) {
    loggers_.finish(TH_FAILED);
    // On a full disk these fail too, and must not hide the first cause.
    th_error_release(th::guard([&] { checkpointer_.wait(); }));
    th_error_release(th::guard([&] { recorder_.record_failure(error.what()); }));
    if (state_.step == first_step) throw;
    fail("after step {}: {}", state_.step, error.what());
  }
}

bool has_kill_file(const HealthConfig& health) {
  std::error_code unknown;
  if (!health.kill_file || !fs::exists(*health.kill_file, unknown)) return false;
  note("stopping, since the kill file {} exists", health.kill_file->string());
  return true;
}

}  // namespace trainhost
