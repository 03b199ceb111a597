// Runs compiled tests with their candidate in a process of its own.
#pragma once

#include "common/sandbox/toolchain.hpp"
#include "runners/program.hpp"

namespace runners {

class Isolation {
 public:
  explicit Isolation(const Toolchain& toolchain, Mounts mounts = {});

  // The job's only step is the tests' driver, which finds the proof token at the start of its
  // input. The tests must be in that input or in the file kTestsFile: the candidate can read and
  // change all other files.
  th::Ruling run(Job job, const Strings& candidate, const Program& program,
                 const std::stop_token& stop) const;
  // Runs the job with no candidate. The driver answers each call with a constant instead: first an
  // odd one, and then zero or an empty value.
  bool passes_stubs(const Job& job, const Program& program, const std::stop_token& stop) const;

 private:
  th::Ruling run_with(Job job, const std::string& variable, const Program& program,
                      const std::stop_token& stop) const;

  const Toolchain& toolchain_;
  Mounts mounts_;
  std::string launcher_;
};

}  // namespace runners
