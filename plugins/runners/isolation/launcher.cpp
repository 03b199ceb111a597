// candidate-launcher is preloaded into the tests' process. Before any other code runs there, it
// puts that process out of reach and starts the candidate's. As a library it can do so for a JVM
// too, which has no prctl, and both JVMs then start at the same time.
#include "runners/isolation/launcher.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "common/sandbox/job.hpp"

namespace runners {
namespace {

constexpr size_t kMaxWords = 64;

pid_t candidate = 0;

void require(bool condition, const char* what) {
  if (condition) return;
  std::perror(what);
  _exit(127);
}

// The tests end as the candidate did, so its crash looks the same as in a single process. This is a
// thread, since a JVM resets the handler of SIGCHLD.
void* follow_candidate(void* /*unused*/) {
  int status = 0;
  while (waitpid(candidate, &status, 0) < 0)
    require(errno == EINTR, "cannot wait for the candidate");
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  std::signal(WTERMSIG(status), SIG_DFL);
  std::raise(WTERMSIG(status));
  _exit(128 + WTERMSIG(status));
}

[[noreturn]] void exec_candidate(char* command) {
  // Standard input holds the tests' secrets.
  close(STDIN_FILENO);
  require(open("/dev/null", O_RDONLY) == STDIN_FILENO, "/dev/null");
  close(kReportDescriptor);
  std::array<char*, kMaxWords + 1> words{};
  for (size_t i = 0; i < kMaxWords && *command != '\0'; ++i) words[i] = strsep(&command, "\n");
  std::array<char*, 1> no_environment{};
  execve(words[0], words.data(), no_environment.data());
  std::perror(words[0]);
  _exit(127);
}

void start_candidate(char* command) {
  std::array<int, 2> requests{};
  std::array<int, 2> replies{};
  require(pipe(requests.data()) == 0 && pipe(replies.data()) == 0, "cannot make a pipe");
  require(requests[0] == kChannelInput && requests[1] == kChannelOutput, "a descriptor is taken");
  candidate = fork();
  require(candidate >= 0, "cannot start the candidate");
  const bool is_candidate = candidate == 0;
  dup2(replies[is_candidate ? 1 : 0], is_candidate ? kChannelOutput : kChannelInput);
  for (const int end : replies) close(end);
  if (is_candidate) exec_candidate(command);

  std::signal(SIGPIPE, SIG_IGN);
  pthread_t follower{};
  errno = pthread_create(&follower, nullptr, follow_candidate, nullptr);
  require(errno == 0, "cannot start a thread");
}

__attribute__((constructor)) void launch() {
  // No other process may now trace this one, or open its memory, descriptors or program.
  require(prctl(PR_SET_DUMPABLE, 0) == 0, "cannot hide the tests");
  for (const char* file : {kLauncherFile, kTestsFile}) {
    require(unlink(file) == 0 || errno == ENOENT, file);
  }
  unsetenv("LD_PRELOAD");
  if (char* command = std::getenv(kCandidateVariable)) start_candidate(command);
  // The candidate can neither read nor forge what the tests print there.
  dup2(kReportDescriptor, STDOUT_FILENO);
}

}  // namespace
}  // namespace runners
