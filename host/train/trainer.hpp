#pragma once

#include <chrono>

#include "host/train/training.hpp"

namespace trainhost {

// The training loop. All ranks take the same path through it, and the leader alone keeps the books.
class Trainer {
 public:
  enum class Ending { kDone, kStoppedAsAsked, kInterrupted };

  // The leader must have locked `folder`.
  Trainer(Training& training, const RunFolder& folder);

  // Trains until the run's end, or until the step `stop_after`, a signal or train.max_minutes.
  Ending run(std::optional<int64_t> stop_after);

 private:
  using Clock = std::chrono::steady_clock;

  void start();
  void start_reporting();
  Ending loop(std::optional<int64_t> stop_after);
  void train_step();
  void report_step(bool is_last);
  Evaluator::Report evaluate();
  void save();
  void prune(const std::set<int64_t>& bests) const;
  void write_status(std::string_view status, std::string_view reason = {}) const;
  void finish(Ending ending);

  bool is_done() const;
  bool is_evaluation_due() const;
  bool is_save_due() const;
  // Signals and clocks differ between ranks, so they vote.
  bool must_stop();

  Training& training_;
  const RunFolder& folder_;
  const Experiment& experiment_;
  Progress& progress_;
  const Group& ranks_;
  Outputs outputs_;

  Clock::time_point started_ = Clock::now();
  Clock::time_point last_save_ = started_;
  double seconds_before_;
  // Since the last line of the log.
  int64_t recent_tokens_ = 0;
  Clock::duration recent_time_{};

  bool is_reported_;
  bool is_saved_;
  bool is_save_owed_ = false;
};

}  // namespace trainhost
