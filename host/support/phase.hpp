#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "host/support/trace.hpp"

namespace trainhost {

// What the training thread is busy with while this lives: for the watchdog, goodput, traces
// and advice. The static functions may be called from any thread.
class Phase {
 public:
  struct Kind {
    const char* name;
    // The goodput category that its time counts towards.
    const char* cause;
  };

  static constexpr Kind kStarting{"start-up", "starting"};
  static constexpr Kind kData{"waiting for data", "data"};
  static constexpr Kind kStep{"the step", "training"};
  static constexpr Kind kPreparing{"preparing examples", "training"};
  static constexpr Kind kForward{"the forward pass", "training"};
  static constexpr Kind kBackward{"the backward pass", "training"};
  static constexpr Kind kUpdate{"the update", "training"};
  static constexpr Kind kChecks{"health checks", "checks"};
  static constexpr Kind kEvaluation{"evaluation", "evaluation"};
  static constexpr Kind kCheckpoint{"saving", "checkpoints"};
  static constexpr Kind kLogging{"logging", "logging"};

  explicit Phase(const Kind& kind);
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  ~Phase();

  static const char* current();
  // The innermost phase that the last exception came from.
  static const Kind* last_failed();
  // Since the process began. Phases within a health check count as the check.
  static std::map<std::string, double> seconds_by_cause();

 private:
  const Kind* outer_;
  trace::Clock::time_point begun_ = trace::Clock::now();
};

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(trace::Clock::now() - begun_).count();
  }

 private:
  trace::Clock::time_point begun_ = trace::Clock::now();
};

// Tells the watchdog that the run is alive. Long work calls it, and so does a change of phase.
void report_progress();
uint64_t progress_count();

}  // namespace trainhost
