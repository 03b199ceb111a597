#pragma once

#include "host/config/experiment.hpp"
#include "host/support/metrics.hpp"

namespace trainhost {

// All the [monitor] tables, each sampled on a thread of its own. One that fails or hangs costs a
// warning, and gives nothing until it works again.
class Monitors {
 public:
  explicit Monitors(Experiment& experiment);
  Monitors(const Monitors&) = delete;
  Monitors& operator=(const Monitors&) = delete;
  ~Monitors();

  void start();

  // The newest samples, as monitor/NAME/... Any thread.
  Metrics latest() const;
  // Whether any monitor finds its hardware idle, or nothing if none can tell. Any thread.
  std::optional<bool> is_idle() const;

 private:
  class Monitor;

  std::vector<std::shared_ptr<Monitor>> all_;
};

}  // namespace trainhost
