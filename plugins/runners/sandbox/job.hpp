// What a runner asks of the warden, the program that watches over a sandbox, and what comes back.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace runners {

using Words = std::vector<std::string>;

// The null-terminated array that exec takes as argv or envp. It points into `words`.
inline std::vector<char*> c_strings(const Words& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// For a process and all its descendants together.
struct Limits {
  // Time on a processor, plus time with nothing to run. Waiting for a processor is free.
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
  // The first word is a path.
  Words command{};
  Words environment{};
  Limits limits{};
  // Standard input: a few bytes.
  std::string input{};
  // A service has the warden's kServiceDescriptor for its standard input and output.
  bool is_service = false;
  // Whether to watch for `left_no_trace`, which slows a program that does leave one.
  bool may_leave_no_trace = false;

  static auto fields(auto& self) {
    return std::tie(self.command, self.environment, self.limits, self.input, self.is_service,
                    self.may_leave_no_trace);
  }
};

struct File {
  std::string name;
  std::string contents;

  static auto fields(auto& self) { return std::tie(self.name, self.contents); }
};

// Files for a fresh folder, and steps to run there until one does not exit with 0.
struct Job {
  std::vector<File> files{};
  std::vector<Step> steps{};

  static auto fields(auto& self) { return std::tie(self.files, self.steps); }
};

enum class Ending : uint8_t {
  kExited,
  kSignalled,
  kOutOfTime,
  kOutOfMemory,
  kTooMuchOutput,
  kTooManyProcesses,
  // No fault of the program's; `output` says why.
  kNotStarted,
  // The warden itself was killed.
  kLost
};

// Of the last step that ran.
struct Outcome {
  uint32_t step = 0;
  Ending ending = Ending::kExited;
  // The exit status or the signal.
  int32_t code = 0;
  // Standard output and error together.
  std::string output{};
  // What was written to kReportDescriptor.
  std::string report{};
  // The job only computed, read and printed, so its sandbox is as new, and takes another.
  bool left_no_trace = false;

  bool succeeded() const { return ending == Ending::kExited && code == 0; }

  static auto fields(auto& self) {
    return std::tie(self.step, self.ending, self.code, self.output, self.report,
                    self.left_no_trace);
  }
};

inline constexpr int kReportDescriptor = 3;
inline constexpr int kServiceDescriptor = 3;

// The warden's standard input is a socket. It sends this greeting, and then an outcome for each
// job. When the other end is closed, it ends everything at once.
inline constexpr std::string_view kGreeting = "warden";

}  // namespace runners
