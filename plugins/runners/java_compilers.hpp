// Long-running Java compilers, since starting javac takes much longer than compiling a function.
#pragma once

#include <condition_variable>
#include <trainhost/runner.hpp>
#include <variant>

#include "common/sandbox/sandbox.hpp"

namespace runners {

// The class files, or the verdict if compiling failed.
using Compiled = std::variant<std::vector<File>, th::Ruling>;

class JavaCompilers {
 public:
  // `service` runs drivers/Compiler.java.
  JavaCompilers(const Sandbox& sandbox, Step service, Mounts mounts);
  ~JavaCompilers();

  // Several threads may call it at once. No source is visible to a later one.
  Compiled compile(const std::string& source, const std::stop_token& stop);

 private:
  class Compiler;
  class Lease;

  const Sandbox& sandbox_;
  Job job_;
  Mounts mounts_;
  std::mutex mutex_;
  std::condition_variable lease_ended_;
  int leases_ = 0;
  std::vector<std::unique_ptr<Compiler>> idle_;
};

}  // namespace runners
