#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "host/support/trace.hpp"

namespace trainhost {

// What the training thread is busy with while this lives: for the watchdog, the accounts, traces
// and advice. The static functions may be called from any thread.
class Phase {
 public:
  struct Kind {
    const char* name;
    // What its time is accounted as.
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
  // The innermost one that the last exception came from.
  static const Kind* last_failed();
  // Since the process began. All that happens within a check counts as that.
  static std::map<std::string, double> seconds_by_cause();

 private:
  const Kind* outer_;
  trace::Clock::time_point begun_ = trace::Clock::now();
};

// Work that may take long calls this as it goes. So does a change of phase.
void show_sign_of_life();
uint64_t signs_of_life();

}  // namespace trainhost
