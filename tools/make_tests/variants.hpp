// The source code that a driver compiles for a function, or for one of its mutants.
#pragma once

#include "tools/make_tests/function.hpp"

namespace make_tests {

// The indices of a function's variants. The mutants follow these two.
inline constexpr size_t kOriginal = 0;
// The same code, but in C++ its uninitialised memory holds other bytes.
inline constexpr size_t kTwin = 1;
inline constexpr size_t kFirstMutant = 2;

// `code` is the function's own, or a mutant's.
std::string variant_source(const Function& function, const std::string& code, size_t index);

// The lines that a function needs before it. An extracted function has lost its file's own, so
// these are the usual ones, and in Python those that its names imply.
std::string imports_for(const Function& function, Syntax syntax);

}  // namespace make_tests
