// The sources of a Java trial's two programs, which drivers/Tests.java and Candidate.java connect.
#pragma once

#include "runners/isolation/signature.hpp"

namespace runners {

// The first word of a signature that is neither a modifier nor part of a plain type, or "". A
// candidate may have chosen the signature, so none with such a word may be compiled into the tests.
std::string foreign_word_in(const Signature& signature);

// The head without the reference, a method that calls the solution, and the solution.
std::string java_candidate_source(const Program& program, const Signature& signature);
// The head, a proxy for the solution, and the tests.
std::string java_tests_source(const Program& program, const Signature& signature);

// The class that the head leaves open, and so holds the solution.
std::string solution_class(const Program& program);
// The class of the tests' last `main`.
std::string main_class(const Program& program);

}  // namespace runners
