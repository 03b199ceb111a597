// The texts of the files in drivers/, which the user's own tools compile.
#pragma once

namespace make_tests {

extern const char* const kPythonDriver;
extern const char* const kCppDriver;
extern const char* const kCppPrelude;
extern const char* const kJavaDriver;

}  // namespace make_tests
