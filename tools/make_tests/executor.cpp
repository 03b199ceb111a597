#include "tools/make_tests/executor.hpp"

#include "common/sandbox/verdict.hpp"
#include "common/unicode.hpp"
#include "host/support/error.hpp"
#include "tools/make_tests/variants.hpp"

namespace make_tests {
namespace {

// The steps that one call may take. An input on which the original needs more is no test.
constexpr int64_t kOriginalSteps = 10'000;
constexpr int64_t kMutantSteps = 20 * kOriginalSteps;
constexpr int kMostTimeouts = 3;
constexpr std::string_view kSeparator("\0", 1);

}  // namespace

std::optional<std::string> Executor::Session::try_asking(const std::string& request) const {
  common::send_message(process->service(), request);
  return runners::await_message(process->service(), {});
}

void Executor::Session::start() {
  process = driver.start(hash_seed);
  if (!try_asking("load")) {
    trainhost::refuse("the program that calls the functions did not start: {}",
                      runners::describe(process->outcome({})));
  }
}

std::string Executor::Session::ask(const std::string& request) {
  if (const auto reply = process ? try_asking(request) : std::nullopt) return *reply;
  start();
  if (request == program || try_asking(program)) {
    if (const auto reply = try_asking(request)) return *reply;
  }
  const std::string cause = runners::describe(std::exchange(process, nullptr)->outcome({}));
  throw Skipped("that end their process", cause);
}

std::string Executor::Session::load(std::span<const std::string> variants) {
  program = fmt::format("load{}{}", kSeparator, fmt::join(variants, kSeparator));
  return ask(program);
}

std::vector<std::string> Executor::Session::run(size_t variant, int64_t steps,
                                                std::span<const Call> calls) {
  std::string request = fmt::format("run{0}{1}{0}{2}{0}", kSeparator, variant, steps);
  for (const Call& call : calls) request += fmt::format("{}\t{}\n", call.arguments, call.answer);
  const std::string reply = ask(request);
  const std::vector<std::string_view> lines = unicode::words(reply, "\n");
  std::vector<std::string> answers(lines.begin(), lines.end());
  answers.resize(std::clamp<size_t>(answers.size(), 1, calls.size()), std::string(kFailedAnswer));
  return answers;
}

std::vector<size_t> Executor::load(const Function& function, const std::vector<Mutant>& mutants) {
  std::vector<std::string> variants{variant_source(function, function.code, kOriginal),
                                    variant_source(function, function.code, kTwin)};
  for (const Mutant& mutant : mutants) {
    variants.push_back(variant_source(function, mutant.applied_to(function.code), variants.size()));
  }
  for (std::string errors = main_.load(variants); !errors.empty(); errors = main_.load(variants)) {
    const std::vector<std::string> tried = variants;
    for (const std::string_view line : unicode::words(errors, "\n")) {
      const size_t space = line.find(' ');
      const size_t index = unicode::integer<size_t>(line.substr(0, space)).value_or(kOriginal);
      if (index < kFirstMutant || index >= tried.size() || tried[index].empty()) {
        throw Skipped("that do not compile alone", std::string(line.substr(space + 1)));
      }
      variants[index].clear();
    }
  }
  uses_other_ = function.syntax() == Syntax::kPython;
  if (uses_other_) other_.load(std::span(variants).first(kFirstMutant));

  std::vector<size_t> compiled;
  for (size_t i = 0; i < mutants.size(); ++i) {
    if (!variants[kFirstMutant + i].empty()) compiled.push_back(i);
  }
  return compiled;
}

std::vector<std::string> Executor::run_original(std::span<const Call> calls) {
  std::vector<std::string> answers;
  for (int timeouts = 0; answers.size() < calls.size() && timeouts < kMostTimeouts;) {
    std::ranges::move(main_.run(kOriginal, kOriginalSteps, calls.subspan(answers.size())),
                      std::back_inserter(answers));
    timeouts += answers.back() == kTimeoutAnswer ? 1 : 0;
  }
  return answers;
}

bool Executor::is_repeatable(std::vector<Call> calls) {
  if (calls.empty()) return true;
  std::ranges::reverse(calls);
  const std::vector<std::string> answers =
      (uses_other_ ? other_ : main_).run(kTwin, kMutantSteps, calls);
  return std::ranges::equal(answers, calls, {}, {}, &Call::answer);
}

std::vector<std::string> Executor::run_mutant(size_t mutant, std::span<const Call> calls) {
  return main_.run(kFirstMutant + mutant, kMutantSteps, calls);
}

}  // namespace make_tests
