#include "tools/verify/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "host/support/current_call.hpp"
#include "host/support/messages.hpp"

namespace trainhost::verify {
namespace {

using Seconds = std::chrono::duration<double>;

void say_where_stuck(int /*signal*/) {
  if (CurrentCall::function() == nullptr) return;
  for (const char* part :
       {"error: the ", CurrentCall::plugin(), " hangs in ", CurrentCall::function(), "\n"}) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, part, std::strlen(part));
  }
}

[[noreturn]] void be_child(const fs::path& folder, const std::function<std::string()>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGRTMIN, say_where_stuck);
  const int log = open((folder / "log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  try {
    th::check(th::guard([&] {
      const std::string answer = work();
      File::create(folder / "answer").write(answer);
    }));
  } catch (const th::Error& error) {
    print_error(error.what());
    std::exit(error.code() == TH_ERROR_INPUT ? 2 : 1);
  }
  // Not _exit: the destructors of the plugin's statics are part of the test.
  std::exit(had_late_failure() ? 1 : 0);
}

std::optional<int> status_within(pid_t child, Seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    if (std::chrono::steady_clock::now() > deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return status;
}

// Each thread first says which call it is in.
void end_stuck(pid_t child) {
  std::error_code gone;
  for (const fs::path& thread : fs::directory_iterator(fmt::format("/proc/{}/task", child), gone)) {
    syscall(SYS_tgkill, child, std::stoi(thread.filename()), SIGRTMIN);
  }
  if (status_within(child, Seconds(1))) return;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

// The log from its first error on, and then `ending`.
std::string complaint(const std::string& log, const std::string& ending) {
  constexpr std::string_view kError = "error: ";
  const size_t start = log.find(kError);
  if (start == std::string::npos) return ending;
  const std::string said = log.substr(start + kError.size());
  return fmt::format("{} ({})", said.substr(0, said.find_last_not_of('\n') + 1), ending);
}

}  // namespace

std::string Children::run(const std::function<std::string()>& work) const {
  fs::remove(folder / "answer");
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process: {}", errno_text());
  if (child == 0) be_child(folder, work);

  const std::optional<int> status = status_within(child, Seconds(seconds_each));
  if (!status) end_stuck(child);
  const std::string log = last_output();
  if (!status)
    fail("{}", complaint(log, fmt::format("no end in {} s; see --timeout", seconds_each)));
  const bool has_answered = fs::exists(folder / "answer");
  const char* when = has_answered ? " as the process ended" : "";
  if (WIFSIGNALED(*status)) {
    fail("{}", complaint(log, fmt::format("{}{}", strsignal(WTERMSIG(*status)), when)));
  }
  const int code = WEXITSTATUS(*status);
  if (code == 0 && has_answered) return read_file(folder / "answer");
  throw th::Error(code == 2 ? TH_ERROR_INPUT : TH_ERROR_FAILED,
                  complaint(log, code == 0 ? "something called exit"
                                           : fmt::format("exit code {}{}", code, when)));
}

}  // namespace trainhost::verify
