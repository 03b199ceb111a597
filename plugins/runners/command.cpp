// Any other language, by the config's own commands.
#include "common/unicode.hpp"
#include "runners/rulings.hpp"
#include "runners/runner.hpp"

namespace runners {
namespace {

constexpr std::string_view kProofMarker = "TOPROVE";
constexpr std::string_view kProofField = "{proof}";

class Command : public Language {
 public:
  Command(const th::Host& host, Workshop& workshop)
      : workshop_(workshop),
        file_(host.get<std::string>("file")),
        prove_(host.get<std::string>("prove")),
        controls_{{.tests = host.get<std::string>("good")},
                  {.tests = host.get<std::string>("bad")}},
        compile_(command_in(host, "compile", workshop)),
        run_(command_in(host, "run", workshop)) {
    if (file_.empty() || file_.find('/') != std::string::npos) {
      throw th::OptionError("file", "must be a file's name, with no folder");
    }
    if (prove_.find(kProofField) == std::string::npos) {
      throw th::OptionError("prove", "must be code that writes {proof} to file descriptor 3");
    }
    if (run_.empty()) throw th::OptionError("run", "must name a program");
  }

  Syntax syntax() const override { return Syntax::kOther; }
  Controls controls() const override { return controls_; }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    const std::string token = make_token();
    Job job{{{file_, program.head + program.solution + with_proof(program.tests, token)}}};
    if (!compile_.empty()) job.steps.push_back(workshop_.compile_step(compile_));
    job.steps.push_back(workshop_.test_step(run_, ""));
    // Many compilers want a home for their caches.
    for (Step& step : job.steps) step.environment = {workshop_.search_path(), "HOME=/tmp"};
    const Outcome outcome = workshop_.sandbox().run(job, {}, stop);
    th::Ruling ruling = ruling_on(job, outcome, program, token);
    // Nothing tells a test that failed from any other error that ends a program in good order.
    const bool has_failed = outcome.ending == Ending::kExited && outcome.code != 0;
    if (ruling.verdict == TH_VERDICT_RUNTIME_ERROR && has_failed)
      return {TH_VERDICT_FAILED, describe(outcome)};
    return ruling;
  }

 private:
  // One string is split at its spaces. A program that starts with "./" is the compiler's product.
  static Words command_in(const th::Host& host, const char* option, Workshop& workshop) {
    Words words = host.find<Words>(option).value_or(Words());
    if (words.size() == 1) {
      const std::string line = words[0];
      const std::vector<std::string_view> parts = unicode::words(line);
      words.assign(parts.begin(), parts.end());
    }
    if (!words.empty() && !words[0].starts_with("./")) words[0] = workshop.tool(option, words[0]);
    return words;
  }

  std::string with_proof(std::string tests, const std::string& token) const {
    const std::string proof = replace_all(prove_, kProofField, token + " passed");
    const size_t marker = tests.rfind(kProofMarker);
    if (marker == std::string::npos) return tests + "\n" + proof + "\n";
    const size_t start = source_code::line_start(tests, marker);
    return tests.replace(start, tests.find('\n', marker) - start, proof);
  }

  const Workshop& workshop_;
  std::string file_;
  std::string prove_;
  Controls controls_;
  Words compile_;
  Words run_;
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
