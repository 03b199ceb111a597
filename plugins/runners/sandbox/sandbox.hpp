// Runs jobs under bubblewrap, each in a sandbox that is as new. Any thread may.
#pragma once

#include <memory>
#include <mutex>
#include <stop_token>

#include "common/file_descriptor.hpp"
#include "runners/sandbox/job.hpp"
#include "runners/sandbox/tools.hpp"

namespace runners {

// Thrown when a stop is requested. The sandbox is gone by the time that it is caught.
struct Stopped {};

// What one job sees besides the system and the tools, each at its own path.
struct Access {
  std::vector<fs::path> readable{};
  std::vector<fs::path> writable{};
};

// Waits for a message. Nothing comes if the other end is closed.
std::optional<std::string> await_message(const common::FileDescriptor& socket,
                                         const std::stop_token& stop);

// A warden at work. It ends, with all its processes, when this is destroyed or trainhost dies.
class Warden {
 public:
  Warden(const Words& command, const std::stop_token& stop);
  Warden(const Warden&) = delete;
  Warden& operator=(const Warden&) = delete;

  void start(const Job& job) const;
  // Talks to the step that is a service.
  const common::FileDescriptor& service() const { return service_; }
  Outcome outcome(const std::stop_token& stop) const;

 private:
  // Declared before the sockets, so that they are closed when it waits.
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
  // Without `is_sealed` there is no bubblewrap: only the limits hold.
  Sandbox(bool is_sealed, int64_t scratch_bytes);

  // Lets every job read a file or folder. Not while jobs run.
  void show(const fs::path& path);

  std::unique_ptr<Warden> open(const Access& access, const std::stop_token& stop) const;
  // If something outside ends the job, as a scheduler's signal to all processes does, it runs
  // again.
  Outcome run(const Job& job, const Access& access, const std::stop_token& stop) const;

 private:
  Words command(const Access& access) const;
  std::unique_ptr<Warden> take_spare() const;

  fs::path warden_;
  std::optional<fs::path> bubblewrap_;
  int64_t scratch_bytes_;
  Words system_view_;
  std::vector<fs::path> covered_;
  std::vector<fs::path> shown_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Warden>> spares_;
};

}  // namespace runners
