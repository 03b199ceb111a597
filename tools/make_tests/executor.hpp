// Calls a function and its mutants through a driver. Each thread has its own executors.
#pragma once

#include "tools/make_tests/driver.hpp"
#include "tools/make_tests/mutants.hpp"

namespace make_tests {

struct Call {
  // A JSON array.
  std::string arguments;
  // The answer of the original function, once it is known.
  std::string answer{};
};

class Executor {
 public:
  explicit Executor(const Driver& driver) : main_{driver, 0}, other_{driver, 1} {}

  // Compiles all variants as one program, and returns the indices of the mutants that compile.
  // Throws Skipped if the function itself does not.
  std::vector<size_t> load(const Function& function, const std::vector<Mutant>& mutants);

  // The original's answers. It gives up after a few time-outs, so there may be fewer than calls.
  std::vector<std::string> run_original(std::span<const Call> calls);
  // Whether the answers stay the same in another order, with other bytes in uninitialised memory
  // and with another hash seed.
  bool is_repeatable(std::vector<Call> calls);
  // The mutant's answers, up to the first that is not the original's.
  std::vector<std::string> run_mutant(size_t mutant, std::span<const Call> calls);

 private:
  // A driver's process, which is started again if it ends.
  struct Session {
    const Driver& driver;
    int hash_seed;
    std::unique_ptr<runners::SandboxProcess> process{};
    // The last request to load, for a new process.
    std::string program{};

    std::string load(std::span<const std::string> variants);
    std::vector<std::string> run(size_t variant, int64_t steps, std::span<const Call> calls);
    std::string ask(const std::string& request);
    std::optional<std::string> try_asking(const std::string& request) const;
    void start();
  };

  Session main_;
  // Only Python needs it: a process keeps its hash seed.
  Session other_;
  bool uses_other_ = false;
};

}  // namespace make_tests
