#pragma once

#include <thread>

#include "host/config/config.hpp"

namespace trainhost {

// A thread that notices when training shows no sign of life. At health.stall_seconds it says where
// the run stands and writes every thread's stack. At health.give_up_seconds it ends the process.
class Watchdog {
 public:
  struct Hooks {
    // Whether the machine is idle, if a monitor can tell.
    std::function<std::optional<bool>()> is_idle;
    // Must not return.
    std::function<void(const std::string& reason)> give_up;
  };

  // Refuses limits that contradict each other.
  static void check(const HealthConfig& health);

  Watchdog(const HealthConfig& health, fs::path stacks_file, Hooks hooks);

 private:
  struct Finding {
    std::string description;
    bool is_in_a_plugin;
  };

  void monitor(const std::stop_token& stop) const;
  Finding investigate(double seconds, std::optional<bool> is_idle) const;

  double stall_seconds_;
  double give_up_seconds_;
  fs::path stacks_file_;
  Hooks hooks_;
  std::jthread thread_;
};

}  // namespace trainhost
