#pragma once

#include <string>
#include <utility>

#include "host/support/trace.hpp"

namespace trainhost {

// Names the plugin that this thread is calling, so that a crash or a stall can be blamed on it, and
// so can a gradient function that it attaches, when that fails later.
class CurrentCall {
 public:
  CurrentCall(const std::string& plugin, const char* function)
      : plugin_(&plugin), function_(function), outer_(std::exchange(current_, this)) {
    if (trace::is_on) begun_ = trace::Clock::now();
  }
  CurrentCall(const CurrentCall&) = delete;
  CurrentCall& operator=(const CurrentCall&) = delete;
  ~CurrentCall() {
    current_ = outer_;
    if (trace::is_on && begun_ != trace::Clock::time_point())
      trace::add(*plugin_ + ": " + function_, "plugin", begun_);
  }

  static const char* plugin() { return current_ == nullptr ? "host" : current_->plugin_->c_str(); }
  static const char* function() { return current_ == nullptr ? nullptr : current_->function_; }

 private:
  static inline thread_local const CurrentCall* current_ = nullptr;
  const std::string* plugin_;
  const char* function_;
  const CurrentCall* outer_;
  trace::Clock::time_point begun_;
};

// Has an abort or a fault within a plugin's call say whose it was, after `prefix`.
void name_crashes(std::string prefix);

}  // namespace trainhost
