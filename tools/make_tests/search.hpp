// The search for a few inputs that tell a function from as many of its mutants as can be.
#pragma once

#include "tools/make_tests/executor.hpp"
#include "tools/make_tests/signature.hpp"

namespace make_tests {

struct TestCase {
  Json arguments;
  Json expected;
};

struct Suite {
  std::vector<Parameter> parameters;
  Type result{};
  std::vector<TestCase> cases{};
  size_t killed = 0;
  // Those that are equivalent to the function are among them.
  std::vector<Mutant> survivors{};

  size_t mutants() const { return killed + survivors.size(); }
};

struct SearchOptions {
  // The most inputs to try for one function.
  size_t inputs = 1000;
  uint64_t seed = 0;
};

// Throws Skipped if the function can have no tests.
Suite search_for_suite(const Function& function, Executor& executor, const SearchOptions& options);

}  // namespace make_tests
