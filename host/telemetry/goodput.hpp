#pragma once

#include <mutex>

#include "host/checkpoint/run_folder.hpp"

namespace trainhost {

// Where a run's time has gone, over all its restarts: status.json and events.jsonl. Any thread.
class GoodputTracker {
 public:
  // It continues the times in the folder's status.json. Steps worth `kept_seconds` are in the
  // checkpoint that the run goes on from, and what was trained beyond that is lost.
  GoodputTracker(RunFolder folder, double kept_seconds);

  void write_status(std::string_view status, int64_t step, std::string_view reason = {});
  // Rewrites the status now and then, so that a killed run's time does not all count as downtime.
  void refresh(int64_t step);
  // Appends an event that has just ended to events.jsonl.
  void add_event(std::string_view name, int64_t step, double seconds);

  // "goodput 93% of 2.1 h: ..."
  std::string summary() const;

 private:
  std::map<std::string, double> seconds_by_cause() const;

  RunFolder folder_;
  std::map<std::string, double> before_;
  std::mutex mutex_;
  std::atomic<double> written_at_ = 0;
};

}  // namespace trainhost
