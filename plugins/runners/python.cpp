// The Python runner. Each candidate runs in a fresh interpreter, apart from its tests.
#include <fmt/ranges.h>

#include "common/sandbox/verdict.hpp"
#include "runners/runner.hpp"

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

std::string head_of(const Program& program) {
  // CodeGen's tests all import numpy, which is slow and may be missing, and hardly any use it.
  constexpr std::string_view kNumpy = "import numpy as np";
  const std::string whole =
      replace_all(program.head + program.solution + program.tests, kNumpy, "");
  const Tokens code(whole, Syntax::kPython);
  const std::string head =
      code.mentions("np") ? program.head : replace_all(program.head, kNumpy, "pass");
  return (program.results_tag.empty() ? "" : implied_imports(code)) + head;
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
    const std::string head = head_of(program);
    // What driver.py reads in `main`.
    const Strings secrets{token, program.results_tag, program.sees_changed_arguments() ? "1" : "",
                          head, program.tests};
    Step step = toolchain_.test_step({python_, "-S", "-s", "-B", "driver.pyc", program.entry},
                                     fmt::to_string(fmt::join(secrets, std::string_view("\0", 1))),
                                     program.limit_scale);
    step.limits.processes = std::max<int64_t>(step.limits.processes, 2);
    // Sets of strings then have the same order every time, and numpy starts no thread for each
    // core.
    step.environment = {"PYTHONHASHSEED=0", "PYTHONUTF8=1", "OMP_NUM_THREADS=1"};
    // Creating a sandbox takes half as long as a typical test, so it is reused if it stays clean.
    step.tracks_side_effects = true;
    const std::string solution =
        without_reference(head, program, Syntax::kPython) + program.solution;
    const Job job{{{"driver.pyc", driver_}, {"solution.py", solution}}, {step}};
    // The driver reads the results' line itself, since the candidate can write to standard output.
    const Outcome outcome = toolchain_.sandbox().run(job, {}, stop);
    if (outcome.report == token + " passed rejects_stub") {
      rejects_stub_.get(key_of(program), [] { return true; });
    }
    return verdict_for(job, outcome, {}, token);
  }

  bool passes_stubs(const Program& program, const std::stop_token& stop) override {
    const auto passes_with = [&](const char* constant) {
      Program stub = program;
      stub.solution = fmt::format("def {}(*_, **__): return {}\n", program.entry, constant);
      return run(stub, stop).passed();
    };
    return !rejects_stub_.get(key_of(program), [] { return false; }) && passes_with("-987654") &&
           passes_with("0");
  }

 private:
  static std::string key_of(const Program& program) { return program.head + program.tests; }

  const Toolchain& toolchain_;
  fs::path python_;
  std::string driver_;
  // For recent problems, whether the driver has already seen their tests fail a stub.
  Memo<bool> rejects_stub_{4096};
};

}  // namespace
}  // namespace runners

TH_EXPORT(runners::runner<runners::Python>({
    .name = "python",
    .summary = "Runs Python tests in a sandbox: asserts, unittest or TransCoder's harnesses",
    .options = {th::option("python", TH_OPTION_STRING, "'python3'",
                           "The interpreter: a name or a path")},
}))
