#include "host/parallel/supervisor.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>

#include "host/parallel/failure.hpp"
#include "host/parallel/launch_info.hpp"
#include "host/parallel/network.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"

namespace trainhost {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
// How long ranks may take to end by themselves once one has failed.
constexpr unsigned kGraceSeconds = 8;

void set_variable(const char* name, int value) { setenv(name, std::to_string(value).c_str(), 1); }

pid_t start_rank(int rank) {
  set_variable("RANK", rank);
  set_variable("LOCAL_RANK", rank);
  std::vector<std::string> words;
  std::ifstream command("/proc/self/cmdline");
  for (std::string word; std::getline(command, word, '\0');) words.push_back(word);
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawn(&child, fs::read_symlink("/proc/self/exe").c_str(), nullptr,
                                &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) fail("cannot start rank {}: {}", rank, std::generic_category().message(error));
  return child;
}

// A stop signal kills a rank only while it is being loaded, when it has nothing to save.
bool has_stopped(int status) {
  return WIFSIGNALED(status) ? std::ranges::count(kStopSignals, WTERMSIG(status)) > 0
                             : WEXITSTATUS(status) == kExitStopped;
}

std::optional<Failure> failure_in(int status, int rank) {
  if (has_stopped(status)) return std::nullopt;
  if (WIFSIGNALED(status)) {
    const int number = WTERMSIG(status);
    return Failure{
        1, fmt::format("rank {} was ended by signal {} ({}){}", rank, number, strsignal(number),
                       number == SIGKILL ? ", perhaps for lack of memory" : "")};
  }
  const int code = WEXITSTATUS(status);
  if (code == 0) return std::nullopt;
  return Failure{code, fmt::format("rank {} exited with {}", rank, code)};
}

class Supervisor {
 public:
  explicit Supervisor(Store store) : store_(std::move(store)) {}

  void start(int rank) { running_[start_rank(rank)] = rank; }

  int wait(const sigset_t& signals) {
    while (!running_.empty()) {
      int number = 0;
      sigwait(&signals, &number);
      if (number == SIGCHLD) {
        reap();
      } else {
        signal_all(number == SIGALRM ? SIGKILL : number);
      }
    }
    if (!failure_) return code_;
    if (!failure_->message.empty()) print_error(failure_->message);
    return failure_->exit_code;
  }

 private:
  void signal_all(int number) const {
    for (const auto& [child, rank] : running_) kill(child, number);
  }

  void reap() {
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto ended = running_.extract(child);
      if (ended.empty() || failure_) continue;
      if (const std::optional<Failure> failure = failure_in(status, ended.mapped())) {
        failure_ = failure->declare(store_);
        alarm(kGraceSeconds);
      } else if (has_stopped(status)) {
        code_ = kExitStopped;
        signal_all(SIGTERM);  // The rank may have exited before it joined the others.
      }
    }
  }

  Store store_;
  std::map<pid_t, int> running_;
  std::optional<Failure> failure_;
  int code_ = 0;
};

}  // namespace

int supervise(int count) {
  // Before the store starts its thread, which must not take any of these.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGALRM}) sigaddset(&signals, number);
  for (const int number : kStopSignals) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);

  const Server server = serve_store(kLoopback, 0);
  setenv("MASTER_ADDR", kLoopback, 1);
  set_variable("MASTER_PORT", server.port);
  set_variable("WORLD_SIZE", count);
  set_variable("LOCAL_WORLD_SIZE", count);
  set_variable("TORCHELASTIC_RESTART_COUNT", 0);
  set_variable("OMP_NUM_THREADS", std::max(allowed_cores() / count, 1));
  set_variable(LaunchInfo::kSupervisor, getpid());
  unsetenv("GLOO_SOCKET_IFNAME");
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);

  Supervisor supervisor(store_of_attempt(server.store, "0"));
  for (int rank = 0; rank < count; ++rank) supervisor.start(rank);
  return supervisor.wait(signals);
}

}  // namespace trainhost
