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

struct ModelCheck {
  const char* name;
  decltype(&ModelChecks::causality) check;
};

constexpr std::array kModelChecks{
    ModelCheck{"causality", &ModelChecks::causality},
    ModelCheck{"isolation", &ModelChecks::isolation},
    ModelCheck{"blocks", &ModelChecks::blocks},
};

// Prints the check's line, and returns the code of what it found, if anything.
std::optional<th_error_code> run_check(const char* name, const std::function<void()>& check) {
  try {
    th::check(th::guard(check));
    fmt::print("{:<11} ok\n", name);
    return std::nullopt;
  } catch (const th::Error& finding) {
    fmt::print("{:<11} FAILED: {}\n", name, printable(finding.what()));
    return finding.code();
  }
}

// Returns the exit code.
int report(Checks checks) {
  int code = 0;
  for (const Check& check : kChecks) {
    const auto finding = run_check(check.name, [&] { (checks.*check.make)(); });
    if (finding && check.is_needed_by_the_rest) return finding == TH_ERROR_INPUT ? 2 : 1;
    if (finding) code = 1;
  }
  if (!checks.is_of_model()) return code;
  const std::optional<std::string> obstacle = checks.why_model_is_unchecked();
  for (const ModelCheck& each : kModelChecks) {
    if (obstacle) {
      fmt::print("{:<11} skipped: {}\n", each.name, printable(*obstacle));
    } else if (run_check(each.name, [&] { checks.check_model(each.check); })) {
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
