#include "runners/warden/watch.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

#include "runners/warden/census.hpp"
#include "runners/warden/filter.hpp"
#include "runners/warden/launch.hpp"

namespace runners {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::chrono::milliseconds kTick(25);
// A service is asleep nearly always.
constexpr std::chrono::milliseconds kServiceTick(500);
// A longer gap between two looks means that the warden itself was stopped or starved.
constexpr Seconds kLongestTick(0.1);
// Ends what is always busy and never seems to get a processor.
constexpr double kWallTimeFactor = 100;
constexpr size_t kMaxReportBytes = 1 << 16;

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

class Watch {
 public:
  explicit Watch(const Step& step)
      : limits_(step.limits), tick_(step.is_service ? kServiceTick : kTick), child_(launch(step)) {
    outcome_.left_no_trace = step.may_leave_no_trace && child_.requests;
  }

  Outcome until_it_ends(const common::FileDescriptor& host) && {
    while (!ending_) attend(host);
    end_all();
    while (common::read_some(child_.output, outcome_.output)) {
    }
    while (common::read_some(child_.report, outcome_.report)) {
    }
    outcome_.ending = ending_.value_or(Ending::kLost);
    // Whether the warden happened to look in time must not matter.
    if (outcome_.ending == Ending::kExited || outcome_.ending == Ending::kSignalled) {
      outcome_.ending = passed_limit({}).value_or(outcome_.ending);
    }
    return std::move(outcome_);
  }

 private:
  void attend(const common::FileDescriptor& host) {
    std::array<pollfd, 5> events{{{host.number(), POLLIN},
                                  {signals_.number(), POLLIN},
                                  {child_.requests.number(), POLLIN},
                                  {child_.output.number(), POLLIN},
                                  {child_.report.number(), POLLIN}}};
    const auto& [from_host, signal, request, output, report] = events;
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(last_look_ + tick_ - Clock::now());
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
    if (from_host.revents != 0) ending_ = Ending::kLost;
    if (ending_) return;
    if ((request.revents & POLLIN) != 0) {
      consider_request();
    } else if (request.revents != 0) {
      child_.requests = common::FileDescriptor();
    }
    if (!ending_) ending_ = passed_limit(Clock::now() >= last_look_ + tick_ ? look() : Census());
  }

  void consider_request() {
    outcome_.left_no_trace = false;
    const std::optional<Request> request = next_request(child_.requests);
    if (!request) return;
    if (request->starts_process && ++started_ > limits_.processes &&
        take_census().threads >= limits_.processes) {
      ending_ = Ending::kTooManyProcesses;
    } else {
      consent(child_.requests, *request);
    }
  }

  Census look() {
    Census census = take_census();
    const Clock::time_point now = Clock::now();
    const double passed =
        std::min<Seconds>(now - std::exchange(last_look_, now), kLongestTick).count();
    wall_seconds_ += passed;
    if (!census.is_busy) idle_seconds_ += passed;
    return census;
  }

  std::optional<Ending> passed_limit(const Census& living) const {
    if (std::ssize(outcome_.output) > limits_.output_bytes ||
        outcome_.report.size() > kMaxReportBytes) {
      return Ending::kTooMuchOutput;
    }
    if (living.threads > limits_.processes) return Ending::kTooManyProcesses;
    if (std::max(living.resident_bytes, peak_bytes_) > limits_.memory_bytes)
      return Ending::kOutOfMemory;
    if (reaped_seconds_ + living.cpu_seconds + idle_seconds_ > limits_.seconds ||
        wall_seconds_ > kWallTimeFactor * limits_.seconds) {
      return Ending::kOutOfTime;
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
    if (id == child_.id && !ending_) {
      ending_ = WIFEXITED(status) ? Ending::kExited : Ending::kSignalled;
      outcome_.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    }
    return true;
  }

  // Orphans fall to the warden, so when it has no child, there is no descendant.
  void end_all() {
    for (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;) {
      for (const pid_t id : take_census().processes) kill(id, SIGKILL);
      reap(0);
      while (reap(WNOHANG)) {
      }
    }
  }

  const Limits& limits_;
  std::chrono::milliseconds tick_;
  common::FileDescriptor signals_ = child_signals();
  Launched child_;
  Outcome outcome_;
  std::optional<Ending> ending_;
  Clock::time_point last_look_ = Clock::now();
  int64_t started_ = 1;
  int64_t peak_bytes_ = 0;
  double reaped_seconds_ = 0;
  double idle_seconds_ = 0;
  double wall_seconds_ = 0;
};

}  // namespace

Outcome run_step(const Step& step, const common::FileDescriptor& host) {
  return Watch(step).until_it_ends(host);
}

}  // namespace runners
