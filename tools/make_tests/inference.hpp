// Finds the types of a Python function's parameters, by calling it with values of each.
#pragma once

#include "tools/make_tests/executor.hpp"
#include "tools/make_tests/signature.hpp"

namespace make_tests {

// Sets the `type` of the parameters that declare none. The executor must have loaded the function.
void infer_types(const Function& function, std::vector<Parameter>& parameters, Executor& executor,
                 uint64_t key);

}  // namespace make_tests
