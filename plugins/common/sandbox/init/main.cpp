// sandbox-init is the first process of a sandbox. It runs jobs and enforces their limits. The
// protocol is in sandbox/job.hpp.
//
//   sandbox-init          works in the current folder
//   sandbox-init FOLDER   makes a scratch folder inside FOLDER, and removes it at the end
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/sandbox/init/supervisor.hpp"
#include "common/serialize.hpp"

namespace runners {
namespace {

namespace fs = std::filesystem;

void become_init() {
  // This keeps candidates from tracing this process, or opening its descriptors through /proc.
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Block all signals, since only the runner ends this process, by closing the socket. Candidates
  // must not inherit the host's ignored signals or open descriptors.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  for (int number = 1; number < SIGRTMIN; ++number) std::signal(number, SIG_DFL);
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    fcntl(std::stoi(entry.path().filename()), F_SETFD, FD_CLOEXEC);
  }
}

class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent) : path_(parent / "trainhost-XXXXXX") {
    common::check_syscall(mkdtemp(path_.data()) == nullptr ? -1 : 0,
                          "cannot make a scratch folder");
    fs::current_path(path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

 private:
  std::string path_;
};

Outcome run_job(const Job& job, const common::FileDescriptor& host, const char* scratch_parent) {
  Outcome outcome;
  uint32_t step = 0;
  try {
    std::optional<ScratchFolder> scratch;
    if (scratch_parent != nullptr) scratch.emplace(scratch_parent);
    for (const File& file : job.files) {
      const int opened = open(file.name.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
      common::write_all(common::FileDescriptor(common::check_syscall(opened, file.name.c_str())),
                        file.contents);
    }
    for (;; ++step) {
      outcome = run_step(job.steps.at(step), host);
      if (!outcome.succeeded() || step + 1 == job.steps.size()) break;
    }
    if (outcome.succeeded() && !job.product.empty()) {
      outcome.product = common::read_file_or_empty(job.product);
    }
    outcome.is_sandbox_clean &= step == 0;
    for (const File& file : job.files) outcome.is_sandbox_clean &= unlink(file.name.c_str()) == 0;
  } catch (const std::exception& error) {
    outcome = {.termination = Termination::kNotStarted, .output = error.what()};
  }
  outcome.step = step;
  return outcome;
}

int serve(const char* scratch_parent) {
  become_init();
  const common::FileDescriptor host(STDIN_FILENO);
  common::send_message(host, kReadyMessage);
  while (const std::optional<Job> job =
             common::deserialize<Job>(common::receive_message(host).value_or(""))) {
    const Outcome outcome = run_job(*job, host, scratch_parent);
    common::send_message(host, common::serialize(outcome));
    if (!outcome.is_sandbox_clean) break;
  }
  return 0;
}

}  // namespace
}  // namespace runners

int main(int argc, char** argv) { return runners::serve(argc > 1 ? argv[1] : nullptr); }
