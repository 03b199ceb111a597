// Mutation operators. They work on tokens, alike in all three languages, and leave it to the
// compiler to reject the mutants that are ill-typed.
#pragma once

#include "tools/make_tests/function.hpp"

namespace make_tests {

// A copy of a function's code with one piece replaced.
struct Mutant {
  size_t offset;
  size_t length;
  std::string replacement;

  std::string applied_to(std::string code) const {
    return code.replace(offset, length, replacement);
  }
};

std::vector<Mutant> mutants_of(const Function& function);

}  // namespace make_tests
