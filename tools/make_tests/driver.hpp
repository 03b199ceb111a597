// The programs in drivers/, which compile a function's variants and call them, in the sandbox.
//
// A driver is a service. Each message has fields that are separated by NUL:
//
//   load, VARIANT...               It answers with a line "INDEX MESSAGE" for each compile error.
//   run, INDEX, STEPS, CALLS       It answers with a line for each call that it made.
//
// A call is a line with the arguments as a JSON array, and optionally a tab and the answer to
// expect. The driver stops after the first answer that is another. An answer is the result as JSON,
// or one of the words below. After a crash or a time-out, the driver makes no further call.
#pragma once

#include "common/sandbox/toolchain.hpp"
#include "host/config/section.hpp"
#include "host/plugins/values.hpp"
#include "tools/make_tests/function.hpp"

namespace make_tests {

// The call threw, crashed, or took more than its steps.
inline constexpr std::string_view kFailedAnswer = "failed";
inline constexpr std::string_view kTimeoutAnswer = "timeout";
// Python raised an error that a compiler would have reported.
inline constexpr std::string_view kIllTypedAnswer = "ill-typed";

// One language's driver, built with the tools and the sandbox that a [runner] table names.
class Driver {
 public:
  Driver(const trainhost::Section& runner, Syntax syntax);
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  // Python's strings hash differently for each `hash_seed`.
  std::unique_ptr<runners::SandboxProcess> start(int hash_seed) const;

 private:
  void build_for_python();
  void build_for_cpp();
  void build_for_java();

  trainhost::Value options_;
  th_host host_;
  runners::Toolchain toolchain_;
  runners::Strings command_;
  runners::Mounts mounts_;
  std::vector<runners::File> files_;
};

}  // namespace make_tests
