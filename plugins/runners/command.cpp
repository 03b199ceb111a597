// Runs tests in any language, with the compile and run commands that the config gives.
#include "common/sandbox/verdict.hpp"
#include "common/source_code/functions.hpp"
#include "common/unicode.hpp"
#include "runners/runner.hpp"

namespace runners {
namespace {

constexpr std::string_view kProofMarker = "TOPROVE";
constexpr std::string_view kProofField = "{proof}";
// What JavaScript's console.assert prints, instead of ending the program.
constexpr std::string_view kIgnoredFailure = "Assertion failed";

// The function under test with an empty body, if the language has braces.
std::optional<std::string> stub_for(const Program& program) {
  const int depth = Tokens(program.head + program.opening, Syntax::kOther).final_depth();
  if (!program.opening.empty() && depth > 0) {
    return program.opening + "\n" + std::string(depth, '}') + "\n";
  }
  const Tokens tokens(program.solution, Syntax::kOther);
  for (const source_code::Function& function : source_code::functions_in(tokens)) {
    if (tokens[function.name] != program.entry) continue;
    return program.solution.substr(0, tokens[function.body].end()) + "\n" +
           program.solution.substr(tokens[function.end - 1].offset);
  }
  return std::nullopt;
}

class Command : public Language {
 public:
  Command(const th::Host& host, Toolchain& toolchain)
      : toolchain_(toolchain),
        file_(host.get<std::string>("file")),
        prove_(host.get<std::string>("prove")),
        self_test_{{.tests = host.get<std::string>("good")},
                   {.tests = host.get<std::string>("bad")}},
        compile_(command_in(host, "compile", toolchain)),
        run_(command_in(host, "run", toolchain)) {
    if (file_.empty() || file_.find('/') != std::string::npos) {
      throw th::OptionError("file", "must be a file's name, with no folder");
    }
    if (prove_.find(kProofField) == std::string::npos) {
      throw th::OptionError("prove", "must be code that writes {proof} to file descriptor 3");
    }
    if (run_.empty()) throw th::OptionError("run", "must name a program");
  }

  Syntax syntax() const override { return Syntax::kOther; }
  SelfTest self_test() const override { return self_test_; }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    const std::string token = make_proof_token();
    Job job{{{file_, program.head + program.solution + with_proof(program.tests, token)}}};
    if (!compile_.empty()) job.steps.push_back(toolchain_.compile_step(compile_));
    job.steps.push_back(toolchain_.test_step(run_, "", program.limit_scale));
    // Many compilers want a home for their caches.
    for (Step& step : job.steps) step.environment = {toolchain_.search_path(), "HOME=/tmp"};
    const Outcome outcome = toolchain_.sandbox().run(job, {}, stop);
    th::Ruling result = verdict_for(job, outcome, program.results_tag, token);
    // A failed test cannot be told from any other non-zero exit status, so both count as failed.
    const bool has_failed = outcome.termination == Termination::kExited && outcome.code != 0;
    if (result.verdict == TH_VERDICT_RUNTIME_ERROR && has_failed)
      return {TH_VERDICT_FAILED, describe(outcome)};
    // An empty stub does not show this if the tests crash on its missing result.
    if (result.passed() && outcome.output.find(kIgnoredFailure) != std::string::npos) {
      return {TH_VERDICT_UNJUDGEABLE,
              "the tests go on after a failed assertion, as they do with console.assert"};
    }
    return result;
  }

  bool passes_stubs(const Program& program, const std::stop_token& stop) override {
    const std::optional<std::string> solution = stub_for(program);
    if (!solution) return false;
    Program stub = program;
    stub.solution = *solution;
    const th_verdict verdict = run(stub, stop).verdict;
    return verdict == TH_VERDICT_PASSED || verdict == TH_VERDICT_UNJUDGEABLE;
  }

 private:
  // Reads the command in `option`. A single string is split at its spaces. A program that starts
  // with "./" was made by the compile step, so it is not looked for on PATH.
  static Strings command_in(const th::Host& host, const char* option, Toolchain& toolchain) {
    Strings words = host.find<Strings>(option).value_or(Strings());
    if (words.size() == 1) {
      const std::string line = words[0];
      const std::vector<std::string_view> parts = unicode::words(line);
      words.assign(parts.begin(), parts.end());
    }
    if (!words.empty() && !words[0].starts_with("./")) words[0] = toolchain.tool(option, words[0]);
    return words;
  }

  // Adds the code that reports the proof token: on the tests' TOPROVE line, or else after them.
  std::string with_proof(std::string tests, const std::string& token) const {
    const std::string proof = replace_all(prove_, kProofField, token + " passed");
    const size_t marker = tests.rfind(kProofMarker);
    if (marker == std::string::npos) return tests + "\n" + proof + "\n";
    const size_t start = source_code::line_start(tests, marker);
    return tests.replace(start, tests.find('\n', marker) - start, proof);
  }

  const Toolchain& toolchain_;
  std::string file_;
  std::string prove_;
  SelfTest self_test_;
  Strings compile_;
  Strings run_;
};

th_option required(const char* name, const char* help, uint32_t flags = 0) {
  return th::option(name, TH_OPTION_STRING, nullptr, help, nullptr, flags | TH_OPTION_REQUIRED);
}

}  // namespace
}  // namespace runners

TH_EXPORT(runners::runner<runners::Command>({
    .name = "command",
    .summary = "Runs any language's tests in a sandbox, by commands from the config",
    .options =
        {
            runners::required("file", "The name of the source file, such as main.js"),
            th::option("compile", TH_OPTION_STRING, nullptr,
                       "The command that compiles it: a line, or a list of words", nullptr,
                       TH_OPTION_LIST),
            runners::required("run", "The command that runs it", TH_OPTION_LIST),
            runners::required("prove",
                              "Code to follow the tests, which writes {proof} to descriptor 3"),
            runners::required("good", "A control: a program whose test holds"),
            runners::required("bad", "A control: a program whose test fails"),
        },
}))
