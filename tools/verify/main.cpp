// trainhost plugins verify LIBRARY.so: tests a library against the ABI's rules.
#include <unistd.h>

#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "tools/verify/checks.hpp"

namespace trainhost::verify {
namespace {

struct Check {
  const char* name;
  void (Checks::*make)();
  bool is_needed_by_the_rest = false;
};

constexpr std::array kChecks{
    Check{"descriptor", &Checks::descriptor, true},
    Check{"run", &Checks::run, true},
    Check{"lifecycle", &Checks::lifecycle},
    Check{"repeat", &Checks::repeat},
    Check{"resume", &Checks::resume},
    Check{"division", &Checks::division},
    Check{"handles", &Checks::handles},
};

// Prints a line for each check, and returns the exit code.
int report(Checks checks) {
  int code = 0;
  for (const Check& check : kChecks) {
    try {
      th::check(th::guard([&] { (checks.*check.make)(); }));
      fmt::print("{:<11} ok\n", check.name);
    } catch (const th::Error& finding) {
      fmt::print("{:<11} FAILED: {}\n", check.name, printable(finding.what()));
      if (check.is_needed_by_the_rest) return finding.code() == TH_ERROR_INPUT ? 2 : 1;
      code = 1;
    }
  }
  return code;
}

int verify(const Arguments& arguments) {
  if (arguments.operands.size() != 2) refuse("the usage is: trainhost plugins verify LIBRARY.so");
  std::string scratch = fs::temp_directory_path() / "trainhost-verify-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) fail("cannot make the folder {}", scratch);
  int code = 0;
  th_error* error = th::guard([&] { code = report(Checks(arguments, scratch)); });
  fs::remove_all(scratch);
  th::check(error);
  return code;
}

}  // namespace
}  // namespace trainhost::verify

int main(int argc, char** argv) {
  trainhost::Command plugins = trainhost::plugins_command();
  plugins.run = trainhost::verify::verify;
  std::vector<std::string> words{"plugins", "verify"};
  words.insert(words.end(), argv + 1, argv + argc);
  return trainhost::run_command_line(words, {plugins});
}
