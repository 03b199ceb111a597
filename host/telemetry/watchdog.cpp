#include "host/telemetry/watchdog.hpp"

#include <condition_variable>

#include "host/support/messages.hpp"
#include "host/support/phase.hpp"
#include "host/support/stacks.hpp"

namespace trainhost {
namespace {

// Time is counted in ticks, so that a job which was suspended has not stalled.
constexpr std::chrono::duration<double> kCheckInterval{0.1};
// Slow work keeps a machine busy, so a stall on an idle one is judged sooner.
constexpr double kIdleSpeedup = 4;
// A rank that only waits for another leaves it this long to be named as the cause.
constexpr std::chrono::seconds kWaitForStalledRank{3};

}  // namespace

void Watchdog::check(const HealthConfig& health) {
  const double give_up = health.give_up_seconds.value_or(0);
  if (give_up > 0 && (health.stall_seconds == 0 || health.stall_seconds > give_up)) {
    health.refuse("give_up_seconds", "needs a health.stall_seconds that is no longer");
  }
}

Watchdog::Watchdog(const HealthConfig& health, fs::path stacks_file, Hooks hooks)
    : stall_seconds_(health.stall_seconds),
      give_up_seconds_(health.give_up_seconds.value_or(3 * stall_seconds_)),
      stacks_file_(std::move(stacks_file)),
      hooks_(std::move(hooks)) {
  if (stall_seconds_ > 0) thread_ = std::jthread(std::bind_front(&Watchdog::monitor, this));
}

void Watchdog::monitor(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  const auto sleep_for = [&](auto time) {
    return !never.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
  };

  uint64_t last_progress = 0;
  double silent = 0;
  double counted = 0;
  while (sleep_for(kCheckInterval)) {
    if (const uint64_t now = progress_count(); std::exchange(last_progress, now) != now) {
      if (counted >= stall_seconds_) note("the stall is over, after {:.0f} s", silent);
      silent = counted = 0;
      continue;
    }
    const bool was_stalled = counted >= stall_seconds_;
    silent += kCheckInterval.count();
    // Asked before investigating, which is work enough to make the machine look busy.
    const std::optional<bool> is_idle = hooks_.is_idle();
    counted += kCheckInterval.count() * (is_idle == true ? kIdleSpeedup : 1);
    if (counted < stall_seconds_) continue;
    if (!was_stalled) warn_on_any_rank(investigate(silent, is_idle).description);
    if (give_up_seconds_ == 0 || counted < give_up_seconds_) continue;
    const Finding finding = investigate(silent, is_idle);
    if (finding.is_in_a_plugin ||
        (sleep_for(kWaitForStalledRank) && last_progress == progress_count())) {
      hooks_.give_up(finding.description + " The watchdog ended the run.");
    }
  }
}

Watchdog::Finding Watchdog::investigate(double seconds, std::optional<bool> is_idle) const {
  std::string calls;
  std::string text;
  for (const ThreadStack& stack : stacks_of_other_threads()) {
    text += fmt::format("thread {}: {}\n  {}\n\n", stack.id, stack.call,
                        fmt::join(stack.frames, "\n  "));
    if (!stack.call.empty()) calls += (calls.empty() ? ", within " : " and ") + stack.call;
  }
  std::string stacks = fmt::format("The threads' stacks are in {}.", stacks_file_);
  try {
    write_atomically(stacks_file_, text);
  } catch (const th::Error& error) {
    stacks = error.what();
  }
  const char* activity = is_idle == true ? "idle" : "busy";
  const std::string machine = is_idle ? fmt::format(" The machine is {}.", activity) : "";
  return {fmt::format("no progress for {:.0f} s in {}{}.{} {}", seconds, Phase::current(), calls,
                      machine, stacks),
          !calls.empty()};
}

}  // namespace trainhost
