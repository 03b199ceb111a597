#pragma once

#include <chrono>

#include "host/health/accounts.hpp"
#include "host/health/speed.hpp"
#include "host/health/watchdog.hpp"
#include "host/train/training.hpp"

namespace trainhost {

// The training loop. All ranks take the same path through it, and the leader alone keeps the books.
class Trainer {
 public:
  enum class Ending { kDone, kStoppedAsAsked, kInterrupted };

  // The leader must have locked `folder`. `owner` is recorded there once training starts.
  Trainer(Training& training, const RunFolder& folder, Json owner);

  // Trains until the run's end, or until the step `stop_after`, the kill file, a signal or
  // train.max_minutes.
  Ending run(std::optional<int64_t> stop_after);

 private:
  using Clock = std::chrono::steady_clock;

  struct Votes {
    bool is_interrupted;
    bool is_killed;
  };

  void open_books();
  void start();
  void start_reporting();
  Ending loop(std::optional<int64_t> stop_after);
  Watchdog start_watchdog();
  void train_step();
  StepResult traced(const std::function<StepResult()>& step) const;
  void report_step(bool is_last);
  Evaluator::Report evaluate();
  void save();
  void prune(const std::set<int64_t>& bests) const;
  void write_status(std::string_view status, std::string_view reason = {}) const;
  void add_event(std::string_view name, Clock::time_point begun = Clock::now()) const;
  fs::path own_file(const std::string& stem, const char* extension) const;
  void finish(Ending ending);
  void check_has_learnt() const;

  bool is_done() const;
  bool is_evaluation_due() const;
  bool is_save_due() const;
  // Whether this is step 0 of a run that starts from model.init, and can be scored.
  bool is_at_warm_start() const;
  // The weights may have diverged, so they must not take the place of a good checkpoint.
  bool is_in_doubt() const { return progress_.bad_steps_in_a_row > 0; }
  // Signals, clocks and files differ between ranks.
  Votes vote();

  Training& training_;
  const RunFolder& folder_;
  Json owner_;
  const Experiment& experiment_;
  Progress& progress_;
  const Group& ranks_;
  Outputs outputs_;
  Speedometer speed_;
  // The leader's.
  std::shared_ptr<Accounts> accounts_;

  Clock::time_point started_ = Clock::now();
  Clock::time_point last_save_ = started_;
  double seconds_before_;

  bool is_reported_;
  bool is_saved_;
  bool is_save_owed_ = false;
};

// Prints a note if the file of health.kill_file exists.
bool has_kill_file(const Experiment& experiment);

}  // namespace trainhost
