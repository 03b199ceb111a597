#include "rewards/subprocess.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>
#include <trainhost/error.hpp>
#include <trainhost/limits.hpp>

#include "common/file_descriptor.hpp"

namespace rewards {
namespace {

using Clock = std::chrono::steady_clock;
using common::FileDescriptor;
using std::chrono::milliseconds;

// A file, unlike a pipe, cannot block the writer while the program waits for its output to be read.
FileDescriptor file_with(std::string_view bytes) {
  FileDescriptor file(
      common::check_syscall(memfd_create("input", MFD_CLOEXEC), "cannot make a file"));
  common::write_all(file, bytes);
  lseek(file.number(), 0, SEEK_SET);
  return file;
}

// The program gets a session of its own, so that Ctrl-C lets it finish the step.
pid_t spawn(const Subprocess& program, const FileDescriptor& input, const FileDescriptor& output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.number(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output.number(), STDOUT_FILENO);
  posix_spawn_file_actions_addchdir_np(&files, program.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::vector<char*> words;
  for (const std::string& word : program.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  pid_t process = 0;
  const int error = posix_spawnp(&process, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw th::InputError(fmt::format("cannot run {} in {}: {}", words[0], program.folder,
                                     std::generic_category().message(error)));
  }
  return process;
}

}  // namespace

std::string Subprocess::run(std::string_view input) const {
  auto [from_program, to_us] = common::make_pipe();
  const pid_t process = spawn(*this, file_with(input), to_us);
  to_us = FileDescriptor();

  const auto deadline = Clock::now() + std::chrono::duration<double>(timeout_seconds);
  const auto give_up = [&](const std::string& cause) {
    kill(-process, SIGKILL);
    waitpid(process, nullptr, 0);
    throw std::runtime_error(fmt::format("{} {}", words[0], cause));
  };
  const auto check_time = [&] {
    if (Clock::now() > deadline)
      give_up(fmt::format("exceeded its timeout of {:g} s", timeout_seconds));
  };
  std::string output;
  for (pollfd readable{.fd = from_program.number(), .events = POLLIN};; check_time()) {
    if (poll(&readable, 1, 100) > 0 && !common::read_some(from_program, output)) break;
    if (output.size() > th::kMaxTextBytes) give_up("printed without end");
  }
  int status = 0;
  for (; waitpid(process, &status, WNOHANG) == 0; check_time()) {
    std::this_thread::sleep_for(milliseconds(1));
  }
  if (WIFSIGNALED(status)) {
    throw std::runtime_error(fmt::format("{} was ended by signal {}", words[0], WTERMSIG(status)));
  }
  if (status != 0) {
    throw std::runtime_error(fmt::format("{} exited with {}", words[0], WEXITSTATUS(status)));
  }
  return output;
}

}  // namespace rewards
