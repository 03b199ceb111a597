#include "common/sandbox/init/supervisor.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

#include "common/sandbox/init/launch.hpp"
#include "common/sandbox/init/resource_usage.hpp"
#include "common/sandbox/init/seccomp_filter.hpp"

namespace runners {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::chrono::milliseconds kTick(25);
// A service is nearly always asleep, so it is sampled less often.
constexpr std::chrono::milliseconds kServiceTick(500);
// A longer gap between two samples means that sandbox-init itself was stopped or starved of CPU.
constexpr Seconds kLongestTick(0.1);
// The wall-clock limit, as a multiple of the time limit. It ends a program that is always runnable
// but never gets a CPU.
constexpr double kWallTimeFactor = 100;
// What a report may hold besides that which the tests print to it.
constexpr int64_t kMaxReportBytes = 1 << 16;

double seconds_in(timeval time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

common::FileDescriptor child_signals() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return common::FileDescriptor(
      common::check_syscall(signalfd(-1, &set, SFD_CLOEXEC), "cannot watch for signals"));
}

// Collects a step's output, answers its seccomp notifications, and samples its resource usage.
class Supervisor {
 public:
  explicit Supervisor(const Step& step)
      : limits_(step.limits), tick_(step.is_service ? kServiceTick : kTick), child_(launch(step)) {
    outcome_.is_sandbox_clean = step.tracks_side_effects && child_.listener;
  }

  Outcome run(const common::FileDescriptor& host) && {
    while (!termination_) poll_once(host);
    kill_descendants();
    while (common::read_some(child_.output, outcome_.output)) {
    }
    while (common::read_some(child_.report, outcome_.report)) {
    }
    outcome_.termination = termination_.value_or(Termination::kSandboxKilled);
    // Check the totals once more, so that the verdict does not depend on when the last sample fell.
    if (outcome_.termination == Termination::kExited ||
        outcome_.termination == Termination::kSignalled) {
      outcome_.termination = exceeded_limit({}).value_or(outcome_.termination);
    }
    return std::move(outcome_);
  }

 private:
  void poll_once(const common::FileDescriptor& host) {
    std::array<pollfd, 5> events{{{host.number(), POLLIN},
                                  {signals_.number(), POLLIN},
                                  {child_.listener.number(), POLLIN},
                                  {child_.output.number(), POLLIN},
                                  {child_.report.number(), POLLIN}}};
    const auto& [from_host, signal, notification, output, report] = events;
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(last_sample_ + tick_ - Clock::now());
    poll(events.data(), events.size(), std::max(0, static_cast<int>(wait.count())));

    if (output.revents != 0 && !common::read_some(child_.output, outcome_.output))
      child_.output = common::FileDescriptor();
    if (report.revents != 0 && !common::read_some(child_.report, outcome_.report))
      child_.report = common::FileDescriptor();
    if (signal.revents != 0) {
      std::string ignored;
      common::read_some(signals_, ignored);
      while (reap(WNOHANG)) {
      }
    }
    if (from_host.revents != 0) termination_ = Termination::kSandboxKilled;
    if (termination_) return;
    if ((notification.revents & POLLIN) != 0) {
      handle_notification();
    } else if (notification.revents != 0) {
      child_.listener = common::FileDescriptor();
    }
    if (!termination_)
      termination_ =
          exceeded_limit(Clock::now() >= last_sample_ + tick_ ? sample_usage() : ResourceUsage());
  }

  void handle_notification() {
    const std::optional<Notification> notification = next_notification(child_.listener);
    // A new process has the same filter, and ends with the step.
    outcome_.is_sandbox_clean &= notification && notification->starts_process;
    if (!notification) return;
    if (notification->starts_process && ++started_ > limits_.processes &&
        measure_descendants().threads >= limits_.processes) {
      termination_ = Termination::kProcessLimit;
    } else {
      allow_syscall(child_.listener, *notification);
    }
  }

  ResourceUsage sample_usage() {
    ResourceUsage usage = measure_descendants();
    const Clock::time_point now = Clock::now();
    const double elapsed =
        std::min<Seconds>(now - std::exchange(last_sample_, now), kLongestTick).count();
    wall_seconds_ += elapsed;
    if (!usage.is_busy) idle_seconds_ += elapsed;
    return usage;
  }

  std::optional<Termination> exceeded_limit(const ResourceUsage& usage) const {
    if (std::ssize(outcome_.output) > limits_.output_bytes ||
        std::ssize(outcome_.report) > limits_.output_bytes + kMaxReportBytes) {
      return Termination::kOutputLimit;
    }
    if (usage.threads > limits_.processes) return Termination::kProcessLimit;
    if (std::max(usage.resident_bytes, peak_bytes_) > limits_.memory_bytes)
      return Termination::kMemoryLimit;
    if (reaped_seconds_ + usage.cpu_seconds + idle_seconds_ > limits_.seconds ||
        wall_seconds_ > kWallTimeFactor * limits_.seconds) {
      return Termination::kTimeLimit;
    }
    return std::nullopt;
  }

  // False if no child has ended.
  bool reap(int flags) {
    int status = 0;
    rusage usage{};
    const pid_t id = wait4(-1, &status, flags | __WALL, &usage);
    if (id <= 0) return false;
    reaped_seconds_ += seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime);
    peak_bytes_ = std::max<int64_t>(peak_bytes_, usage.ru_maxrss * 1024);
    if (id == child_.id && !termination_) {
      termination_ = WIFEXITED(status) ? Termination::kExited : Termination::kSignalled;
      outcome_.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    }
    return true;
  }

  // Orphans are reparented to this process, so once it has no child, no descendant is left.
  void kill_descendants() {
    for (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;) {
      for (const pid_t id : measure_descendants().processes) kill(id, SIGKILL);
      reap(0);
      while (reap(WNOHANG)) {
      }
    }
  }

  const Limits& limits_;
  std::chrono::milliseconds tick_;
  common::FileDescriptor signals_ = child_signals();
  StepProcess child_;
  Outcome outcome_;
  std::optional<Termination> termination_;
  Clock::time_point last_sample_ = Clock::now();
  int64_t started_ = 1;
  int64_t peak_bytes_ = 0;
  double reaped_seconds_ = 0;
  double idle_seconds_ = 0;
  double wall_seconds_ = 0;
};

}  // namespace

Outcome run_step(const Step& step, const common::FileDescriptor& host) {
  return Supervisor(step).run(host);
}

}  // namespace runners
