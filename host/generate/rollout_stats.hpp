#pragma once

#include <utility>

#include "host/support/metrics.hpp"

namespace trainhost {

// What a task has generated and had tested in one call. The host's services fill it in, so that it
// is logged for any task.
struct RolloutStats {
  static constexpr size_t kMaxRejected = 2;

  // "samples", "cut_off" and "verdicts/NAME".
  Counters counts;
  // The first candidates that failed their tests, each with its verdict.
  std::vector<std::string> rejected;
  double generating_seconds = 0;
  double testing_seconds = 0;
};

// While it lives, what this thread generates and tests is added to `stats`.
class RolloutRecorder {
 public:
  explicit RolloutRecorder(RolloutStats& stats) : outer_(std::exchange(current, &stats)) {}
  RolloutRecorder(const RolloutRecorder&) = delete;
  RolloutRecorder& operator=(const RolloutRecorder&) = delete;
  ~RolloutRecorder() { current = outer_; }

  // Null if nothing is recording.
  static RolloutStats* stats() { return current; }

 private:
  static inline thread_local RolloutStats* current = nullptr;
  RolloutStats* outer_;
};

}  // namespace trainhost
