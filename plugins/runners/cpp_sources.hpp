// The sources of a C++ trial's two programs, which drivers/boundary.hh connects.
#pragma once

#include "runners/isolation/signature.hpp"

namespace runners {

// What the compiler says of tests whose signature has a type that cannot cross.
inline constexpr std::string_view kNotPlainMessage = "TRAINHOST_NOT_PLAIN";

// What follows the head in the candidate's program: the solution, and a main that answers calls.
std::string candidate_source(const Program& program, const Signature& signature);

// The type of the function that a compiled candidate offers, such as "long int (*)(int)".
std::string type_in(std::string_view candidate_binary);
// Whether such a type names only what is built in or in the standard library. A candidate chooses
// that text, so no other may be compiled into the tests.
bool is_standard_type(std::string_view type);

// What follows the head in the tests' program: a proxy for the candidate, and the tests. `type` is
// used unless the signature is stated.
std::string tests_source(const Program& program, const Signature& signature, std::string_view type);

}  // namespace runners
