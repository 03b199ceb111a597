#include "host/support/phase.hpp"

#include <exception>
#include <mutex>
#include <utility>

namespace trainhost {
namespace {

using trace::Clock;

std::mutex mutex;
std::atomic<const Phase::Kind*> current_kind = &Phase::kStarting;
std::atomic<const Phase::Kind*> failed_kind = nullptr;
Clock::time_point since = Clock::now();
std::map<std::string, double> seconds;
std::atomic<uint64_t> progress_counter = 0;

// Adds the time so far to the current phase, and returns that phase.
const Phase::Kind* switch_to(const Phase::Kind* next) {
  const std::scoped_lock lock(mutex);
  const Clock::time_point now = Clock::now();
  seconds[current_kind.load()->cause] +=
      std::chrono::duration<double>(now - std::exchange(since, now)).count();
  return next == nullptr ? current_kind.load() : current_kind.exchange(next);
}

}  // namespace

Phase::Phase(const Kind& kind) : outer_(switch_to(current_kind == &kChecks ? &kChecks : &kind)) {
  failed_kind = nullptr;
  report_progress();
}

Phase::~Phase() {
  const Kind* own = switch_to(outer_);
  if (std::uncaught_exceptions() > 0 && failed_kind == nullptr) failed_kind = own;
  if (trace::is_on) trace::add(own->name, "phase", begun_);
  report_progress();
}

const char* Phase::current() { return current_kind.load()->name; }

const Phase::Kind* Phase::last_failed() { return failed_kind; }

std::map<std::string, double> Phase::seconds_by_cause() {
  switch_to(nullptr);
  const std::scoped_lock lock(mutex);
  return seconds;
}

void report_progress() { progress_counter.fetch_add(1, std::memory_order_relaxed); }

uint64_t progress_count() { return progress_counter; }

}  // namespace trainhost
