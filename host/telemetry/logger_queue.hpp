#pragma once

#include <trainhost/logger.h>

#include <deque>
#include <functional>

#include "host/telemetry/background_worker.hpp"

namespace trainhost {

// A call of a logger, which owns its arguments.
struct LoggerCall {
  enum class Kind { kStart, kProgress, kReport, kText, kFlush, kFinish };

  Kind kind;
  // `backlog` is the number of reports that wait behind this call.
  std::function<void(const Plugin<th_logger>& logger, size_t backlog)> make;
};

// A logger behind a bounded queue. Whatever it does, it costs the run only warnings, and the waits
// below.
class LoggerQueue : public BackgroundWorker<th_logger> {
 public:
  LoggerQueue(const Section& section, const LoggerConfig& config);

  // Call it before the thread starts.
  void load(const Checkpoint& checkpoint);

  // If the queue is full, the oldest report or text is dropped.
  void post(LoggerCall call);

  void ask_to_flush();
  // Waits a moment for the flush, counted from `since`, and then writes the newest state that it
  // has.
  void save_into(const fs::path& checkpoint_folder, Clock::time_point since);

  // After `close`: waits until all calls are made, but no longer than the table's `wait_seconds`.
  void await_end(Clock::time_point since);

 private:
  using Kind = LoggerCall::Kind;

  void work() override;
  std::optional<LoggerCall> next_call();
  // False if the logger is given up.
  bool deliver(const LoggerCall& call);
  void flush();
  void drop_oldest();
  void drop_all();
  void count_out(const LoggerCall& call);

  size_t capacity_;
  double seconds_to_end_;
  bool has_flush_;

  std::deque<LoggerCall> calls_;
  // Of the kinds that may be dropped, in `calls_`.
  size_t reports_ = 0;
  size_t texts_ = 0;
  size_t lost_ = 0;
  bool is_given_up_ = false;
  bool has_overflowed_ = false;

  std::optional<std::string> state_;
  bool is_flush_owed_ = false;
  bool is_flush_worth_waiting_for_ = false;
  bool has_missed_a_flush_ = false;
};

}  // namespace trainhost
