// The signals that ask a run to save and stop.
#pragma once

#include <array>
#include <csignal>

namespace trainhost {

// From a user, a closed terminal, and the schedulers that warn of a time limit.
inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};

// EX_TEMPFAIL: the same command will carry on.
inline constexpr int kExitStopped = 75;

// While there is nothing to save, a signal ends the process at once.
void exit_on_signals();

// From here on a signal only sets `stop_requested`. A second SIGINT still ends the process, without
// saving.
void defer_signals();
bool are_signals_deferred();
// Defers signals on a rank that has nothing to save yet, but must end together with the others.
void note_signals();

void request_stop();
bool stop_requested();

// While one exists, the work in hand may be dropped, and `check_interrupt` does that.
class Interruptible {
 public:
  Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();
};

// While one exists, the work in hand may not be dropped, whatever Interruptible is around it.
class Uninterruptible {
 public:
  Uninterruptible();
  Uninterruptible(const Uninterruptible&) = delete;
  Uninterruptible& operator=(const Uninterruptible&) = delete;
  ~Uninterruptible();

 private:
  int outer_scopes_;
};

// Whether the run should stop and the work may be dropped.
bool is_interrupted();
// Throws a TH_ERROR_INTERRUPTED error.
[[noreturn]] void interrupt();
void check_interrupt();

}  // namespace trainhost
