// The Python runner. Each candidate runs in a fresh interpreter.
#include <fmt/format.h>

#include "runners/runner.hpp"
#include "runners/verdict.hpp"

namespace runners {
namespace {

constexpr std::string_view kDriver =
#include "driver.py.inc"
    ;

// The imports that TransCoder's harnesses take for granted. Only what is mentioned is imported, and
// the built-in pow is not hidden.
std::string implied_imports(const Tokens& code) {
  std::string imports = "from math import *; from collections import *; del pow";
  for (const char* module : {"collections", "heapq", "itertools", "math", "random", "sys"}) {
    if (code.mentions(module)) imports += fmt::format("; import {}", module);
  }
  return imports + (code.mentions("np") ? "; import numpy as np\n" : "\n");
}

std::string solution_file(const Program& program) {
  // CodeGen's tests all import numpy, which is slow and may be missing, and hardly any use it.
  constexpr std::string_view kNumpy = "import numpy as np";
  const std::string whole =
      replace_all(program.head + program.solution + program.tests, kNumpy, "");
  const Tokens code(whole, Syntax::kPython);
  const std::string head =
      code.mentions("np") ? program.head : replace_all(program.head, kNumpy, "pass");
  return (program.results_tag.empty() ? "" : implied_imports(code)) + head + program.solution;
}

class Python : public Language {
 public:
  Python(const th::Host& host, Toolchain& toolchain)
      : toolchain_(toolchain), python_(toolchain.tool("python", host.get<std::string>("python"))) {
    const auto compile_driver = [&](const fs::path& folder) {
      const char* script =
          "import py_compile, sys; py_compile.compile(*sys.argv[1:], doraise=True)";
      return Job{
          {{"driver.py", std::string(kDriver)}},
          {toolchain.compile_step({python_, "-c", script, "driver.py", folder / "driver.pyc"})}};
    };
    driver_ = common::read_file_or_empty(toolchain.build(compile_driver, {}) / "driver.pyc");
  }

  Syntax syntax() const override { return Syntax::kPython; }

  SelfTest self_test() const override {
    return make_self_test("#TOFILL\nassert f_filled(2) == 4\n", "def f_filled(x): return x * x",
                          "def f_filled(x): return x");
  }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    const std::string token = make_proof_token();
    Step step =
        toolchain_.test_step({python_, "-S", "-s", "-B", "driver.pyc", program.entry}, token);
    // Sets of strings then have the same order every time, and numpy starts no thread for each
    // core.
    step.environment = {"PYTHONHASHSEED=0", "PYTHONUTF8=1", "OMP_NUM_THREADS=1"};
    // Creating a sandbox takes half as long as a typical test, so it is reused if it stays clean.
    step.tracks_side_effects = true;
    const Job job{{{"driver.pyc", driver_},
                   {"solution.py", solution_file(program)},
                   {"tests.py", program.tests}},
                  {step}};
    return verdict_for(job, toolchain_.sandbox().run(job, {}, stop), program, token);
  }

 private:
  const Toolchain& toolchain_;
  fs::path python_;
  std::string driver_;
};

}  // namespace
}  // namespace runners

TH_EXPORT(runners::runner<runners::Python>({
    .name = "python",
    .summary = "Runs Python tests in a sandbox: asserts, unittest or TransCoder's harnesses",
    .options = {th::option("python", TH_OPTION_STRING, "'python3'",
                           "The interpreter: a name or a path")},
}))
