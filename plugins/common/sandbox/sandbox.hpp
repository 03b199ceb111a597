// Runs jobs under bubblewrap, each in a clean sandbox. Several threads may run jobs at once.
#pragma once

#include <memory>
#include <mutex>
#include <stop_token>

#include "common/file_descriptor.hpp"
#include "common/sandbox/job.hpp"
#include "common/sandbox/tools.hpp"

namespace runners {

// Thrown when a stop is requested. Unwinding the stack ends the sandbox.
struct Stopped {};

// Extra paths for one job, besides the system and the tools. Each has the same path in the sandbox.
struct Mounts {
  std::vector<fs::path> readable{};
  std::vector<fs::path> writable{};
};

// Waits for a message. Returns nothing if the other end is closed.
std::optional<std::string> await_message(const common::FileDescriptor& socket,
                                         const std::stop_token& stop);

// A running sandbox-init. It ends, with all its descendants, when this is destroyed or trainhost
// dies.
class SandboxProcess {
 public:
  SandboxProcess(const Strings& command, const std::stop_token& stop);
  SandboxProcess(const SandboxProcess&) = delete;
  SandboxProcess& operator=(const SandboxProcess&) = delete;

  void start(const Job& job) const;
  // The socket to a step that is a service.
  const common::FileDescriptor& service() const { return service_; }
  Outcome outcome(const std::stop_token& stop) const;

 private:
  // Declared before the sockets, so that they are closed before its destructor waits for the
  // process.
  struct Process {
    pid_t id = 0;
    ~Process();
  };

  Process process_;
  common::FileDescriptor control_;
  common::FileDescriptor service_;
};

class Sandbox {
 public:
  // Without `is_isolated`, bubblewrap is not used, and only the resource limits apply.
  Sandbox(bool is_isolated, int64_t scratch_bytes);

  // Lets every job read a file or folder. Do not call it while jobs run.
  void mount_read_only(const fs::path& path);

  std::unique_ptr<SandboxProcess> open(const Mounts& mounts, const std::stop_token& stop) const;
  // Runs a job. If it is killed from outside, as when a scheduler signals all processes, it is run
  // once more.
  Outcome run(const Job& job, const Mounts& mounts, const std::stop_token& stop) const;

 private:
  void choose_bubblewrap();
  Strings command(const Mounts& mounts) const;
  std::unique_ptr<SandboxProcess> take_idle() const;

  fs::path init_program_;
  std::optional<fs::path> bubblewrap_;
  int64_t scratch_bytes_;
  Strings system_mounts_;
  std::vector<fs::path> hidden_folders_;
  std::vector<fs::path> tool_mounts_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<SandboxProcess>> idle_;
};

}  // namespace runners
