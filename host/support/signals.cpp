#include "host/support/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <ctime>
#include <trainhost/error.hpp>

namespace trainhost {
namespace {

std::atomic<bool> requested = false;
std::atomic<bool> deferred = false;
std::atomic<time_t> first_interrupt = 0;
thread_local int interruptible_scopes = 0;

void note_signal(int number) {
  requested = true;
  if (number != SIGINT) return;
  // Wrappers such as `timeout` deliver one Ctrl-C twice, so a repeat counts only after a pause.
  time_t first = 0;
  const time_t now = time(nullptr);
  if (!first_interrupt.compare_exchange_strong(first, now) && now > first + 1) _exit(128 + SIGINT);
}

void handle_with(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int number : kStopSignals) {
    struct sigaction before{};
    sigaction(number, nullptr, &before);
    const bool is_under_nohup = number == SIGHUP && before.sa_handler == SIG_IGN;
    if (!is_under_nohup) sigaction(number, &action, nullptr);
  }
}

}  // namespace

void exit_on_signals() {
  handle_with([](int /*number*/) { _exit(kExitStopped); });
}

void defer_signals() {
  note_signals();
  deferred = true;
}

bool are_signals_deferred() { return deferred; }

void note_signals() {
  handle_with(note_signal);
  // Ctrl-C also ends the `tee` that stderr goes to, which must not keep the run from saving.
  std::signal(SIGPIPE, SIG_IGN);
}

void request_stop() { requested = true; }

bool stop_requested() { return requested; }

Interruptible::Interruptible() { ++interruptible_scopes; }
Interruptible::~Interruptible() { --interruptible_scopes; }

Uninterruptible::Uninterruptible() : outer_scopes_(interruptible_scopes) {
  interruptible_scopes = 0;
}
Uninterruptible::~Uninterruptible() { interruptible_scopes = outer_scopes_; }

bool is_interrupted() { return requested && interruptible_scopes > 0; }

void interrupt() { throw th::Error(TH_ERROR_INTERRUPTED, "interrupted"); }

void check_interrupt() {
  if (is_interrupted()) interrupt();
}

}  // namespace trainhost
