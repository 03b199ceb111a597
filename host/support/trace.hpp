// What the threads do and when, in the format of Chrome's trace viewer and of Perfetto.
#pragma once

#include <atomic>
#include <chrono>
#include <string>

namespace trainhost::trace {

using Clock = std::chrono::steady_clock;

inline std::atomic<bool> is_on = false;

// From `begun` until now, on this thread. `category` is a literal.
void add(std::string name, const char* category, Clock::time_point begun);

// All that was added since the last call, as JSON.
std::string take(int process);

}  // namespace trainhost::trace
