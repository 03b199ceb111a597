#include "common/sandbox/init/launch.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "common/sandbox/init/seccomp_filter.hpp"

namespace runners {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

void set_limit(int resource, int64_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(value, limit.rlim_max);
  setrlimit(resource, &limit);
}

common::FileDescriptor unnamed_file(std::string_view contents) {
  std::string name = "input-XXXXXX";
  common::FileDescriptor file(
      common::check_syscall(mkostemp(name.data(), O_CLOEXEC), "cannot make standard input"));
  unlink(name.c_str());
  common::write_all(file, contents);
  lseek(file.number(), 0, SEEK_SET);
  return file;
}

// The child shares its parent's memory until it calls exec, and its parent's descriptors until it
// calls unshare. That is how the parent gets the filter's listener, and the errno of a failed exec.
struct Child {
  const Step& step;
  std::vector<char*> command;
  std::vector<char*> environment;
  std::array<int, 4> descriptors;
  int listener = -1;
  int error = 0;

  [[noreturn]] void exec_step() {
    setpgid(0, 0);
    // The real limit is on resident memory, which the supervisor samples. This looser one applies
    // between samples, and leaves room for a growing array's copy and for threads' stacks.
    set_limit(RLIMIT_DATA, 3 * step.limits.memory_bytes + 512 * kMebibyte);
    set_limit(RLIMIT_FSIZE, step.limits.file_bytes);
    set_limit(RLIMIT_NOFILE, 256);
    set_limit(RLIMIT_CORE, 0);
    // Only the soft limit: compilers raise theirs.
    rlimit stack{};
    getrlimit(RLIMIT_STACK, &stack);
    stack.rlim_cur = std::min<rlim_t>(8 * kMebibyte, stack.rlim_max);
    setrlimit(RLIMIT_STACK, &stack);
    // With fixed addresses, a program that reads stray memory mostly does the same every time.
    personality(ADDR_NO_RANDOMIZE);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // The parent is suspended until the exec and cannot answer notifications, so only calls that
    // the filter allows outright may follow.
    listener = install_filter(step.tracks_side_effects);
    unshare(CLONE_FILES);
    for (int number = 0; number < std::ssize(descriptors); ++number) {
      dup2(descriptors[number], number);
    }
    execve(command[0], command.data(), environment.data());
    error = errno;
    _exit(127);
  }
};

}  // namespace

StepProcess launch(const Step& step) {
  const common::FileDescriptor input = unnamed_file(step.input);
  auto [output, output_writer] = common::make_pipe();
  auto [report, report_writer] = common::make_pipe();
  Child child{
      step,
      c_strings(step.command),
      c_strings(step.environment),
      {input.number(), output_writer.number(), output_writer.number(), report_writer.number()}};
  static_assert(kReportDescriptor == 3);
  if (step.is_service) child.descriptors[0] = child.descriptors[1] = kServiceDescriptor;

  alignas(16) static std::array<char, 1 << 16> stack;
  const auto start = [](void* self) -> int { static_cast<Child*>(self)->exec_step(); };
  const pid_t id =
      common::check_syscall(clone(start, stack.data() + stack.size(),
                                  CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &child),
                            "cannot start a process");
  if (child.error != 0) {
    throw std::system_error(child.error, std::generic_category(), "cannot run " + step.command[0]);
  }
  return {id, std::move(output), std::move(report), common::FileDescriptor(child.listener)};
}

}  // namespace runners
