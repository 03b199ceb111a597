// The types that a function declares.
#pragma once

#include "tools/make_tests/function.hpp"
#include "tools/make_tests/values.hpp"

namespace make_tests {

struct Parameter {
  std::string name;
  Type type{};
  // The type in the function's own language, such as "vector<long long>". Empty for a Python
  // parameter without an annotation, whose `type` must be inferred.
  std::string spelling{};
  bool is_unsigned = false;
};

struct Signature {
  std::vector<Parameter> parameters;
  // In Python it is taken from the values that the function returns.
  std::optional<Type> result{};
};

// Throws Skipped unless the function takes and returns plain values. Python's parameters that have
// defaults are left out.
Signature signature_of(const Function& function);

}  // namespace make_tests
