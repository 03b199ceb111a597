// The messages between a runner and sandbox-init, the first process of its sandbox: a Job goes in,
// and an Outcome comes back.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace runners {

using Strings = std::vector<std::string>;

// The null-terminated array that exec takes as argv or envp. It points into `words`.
inline std::vector<char*> c_strings(const Strings& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Resource limits, for a process and all its descendants together.
struct Limits {
  // CPU time plus time asleep. Time spent waiting for a free CPU does not count.
  double seconds = 0;
  int64_t memory_bytes = 0;
  int64_t output_bytes = 0;
  int64_t file_bytes = 0;
  // Threads count too.
  int64_t processes = 0;

  static auto fields(auto& self) {
    return std::tie(self.seconds, self.memory_bytes, self.output_bytes, self.file_bytes,
                    self.processes);
  }
};

struct Step {
  // The program's path, and then its arguments.
  Strings command{};
  Strings environment{};
  Limits limits{};
  // Standard input. It is a file without a name, so only a process that has it open can read it.
  std::string input{};
  // A service is a long-running process, such as the Java compiler. Its standard input and output
  // are the socket kServiceDescriptor.
  bool is_service = false;
  // Whether to track system calls for Outcome::is_sandbox_clean. It slows down a program that makes
  // calls with side effects.
  bool tracks_side_effects = false;

  static auto fields(auto& self) {
    return std::tie(self.command, self.environment, self.limits, self.input, self.is_service,
                    self.tracks_side_effects);
  }
};

struct File {
  std::string name;
  std::string contents;

  static auto fields(auto& self) { return std::tie(self.name, self.contents); }
};

// Files to write to an empty folder, and steps to run there in order, until one fails.
struct Job {
  std::vector<File> files{};
  std::vector<Step> steps{};
  // The name of a file to send back if all steps succeed, or empty.
  std::string product{};

  static auto fields(auto& self) { return std::tie(self.files, self.steps, self.product); }
};

enum class Termination : uint8_t {
  kExited,
  kSignalled,
  kTimeLimit,
  kMemoryLimit,
  kOutputLimit,
  kProcessLimit,
  // The step could not be started, which is not the program's fault. `output` has the reason.
  kNotStarted,
  // sandbox-init itself was killed.
  kSandboxKilled
};

// How a job ended. It describes the last step that ran.
struct Outcome {
  uint32_t step = 0;
  Termination termination = Termination::kExited;
  // The exit status or the signal.
  int32_t code = 0;
  // Standard output and error together.
  std::string output{};
  // What was written to kReportDescriptor.
  std::string report{};
  // The job only computed, read and printed, so the sandbox can be reused for another.
  bool is_sandbox_clean = false;
  // The contents of Job::product.
  std::string product{};

  bool succeeded() const { return termination == Termination::kExited && code == 0; }

  static auto fields(auto& self) {
    return std::tie(self.step, self.termination, self.code, self.output, self.report,
                    self.is_sandbox_clean, self.product);
  }
};

inline constexpr int kReportDescriptor = 3;
inline constexpr int kServiceDescriptor = 3;

// The standard input of sandbox-init is a socket. It sends this message once it has started, and
// then an Outcome for each Job. When the runner closes the socket, it kills all processes.
inline constexpr std::string_view kReadyMessage = "sandbox-init";

}  // namespace runners
