// Writes a suite as a test program in TransCoder-ST's form, which the `code` dataset reads.
#pragma once

#include "tools/make_tests/search.hpp"

namespace make_tests {

// The program has a TOFILL line where the candidate goes, and calls it as f_filled.
std::string harness_for(const Function& function, const Suite& suite, Syntax syntax);

}  // namespace make_tests
