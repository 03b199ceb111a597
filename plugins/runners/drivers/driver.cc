// Linked into every C++ candidate with --wrap=main. It calls the tests' main, and reports on
// descriptor 3.
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <iostream>
#include <new>
#include <stdexcept>
#include <typeinfo>

extern "C" int __real_main(int argc, char** argv, char** environment);
// Only programs that use GoogleTest define it.
extern "C" __attribute__((weak)) bool trainhost_every_test_passed();

namespace {

char token[65];

[[noreturn]] void report(const char* verdict, const char* detail) {
  std::cout.flush();
  std::fflush(nullptr);
  dprintf(3, "%s %s %.2000s", token, verdict, detail);
  _exit(0);
}

// Before any of the candidate's constructors.
__attribute__((constructor(101))) void read_token() {
  if (read(STDIN_FILENO, token, sizeof(token) - 1) <= 0) _exit(1);
}

}  // namespace

extern "C" void __wrap___assert_fail(const char* claim, const char* file, unsigned line,
                                     const char* /*function*/) {
  char detail[2000];
  std::snprintf(detail, sizeof(detail), "%s:%u: assert(%s)", file, line, claim);
  report("failed", detail);
}

extern "C" int __wrap_main(int argc, char** argv, char** environment) {
  try {
    if (__real_main(argc, argv, environment) != 0) report("failed", "");
    if (trainhost_every_test_passed && !trainhost_every_test_passed()) {
      report("failed", "no test ran, or one was skipped or failed");
    }
    report("passed", "");
  } catch (const std::bad_alloc& error) {
    report("memory_limit", error.what());
  } catch (const std::exception& error) {
    // Tests throw this very type; the library throws those derived from it.
    report(typeid(error) == typeid(std::runtime_error) ? "failed" : "runtime_error", error.what());
  } catch (const char* message) {
    report("failed", message);
  } catch (...) {
    report("runtime_error", "it threw something that is not a std::exception");
  }
}
