#include "tools/make_tests/driver_sources.hpp"

namespace make_tests {

const char* const kPythonDriver =
#include "make_tests/mutant_driver.py.inc"
    ;
const char* const kCppDriver =
#include "make_tests/driver.cc.inc"
    ;
const char* const kCppPrelude =
#include "make_tests/prelude.hh.inc"
    ;
const char* const kJavaDriver =
#include "make_tests/MutantDriver.java.inc"
    ;

}  // namespace make_tests
