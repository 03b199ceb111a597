#include "runners/rulings.hpp"

#include <fmt/format.h>

#include <cstring>
#include <random>

#include "common/unicode.hpp"

namespace runners {
namespace {

constexpr size_t kDetailBytes = 1000;

std::string start_of(std::string_view text) {
  return std::string(unicode::trimmed(text).substr(0, kDetailBytes));
}

std::string_view end_of(std::string_view text) {
  text = unicode::trimmed(text);
  return text.substr(text.size() - std::min(text.size(), kDetailBytes));
}

std::optional<th::Ruling> ruling_on_limits(const Outcome& outcome, const Limits& limits,
                                           std::string_view doer) {
  switch (outcome.ending) {
    case Ending::kOutOfTime:
      return {{TH_VERDICT_TIMEOUT, fmt::format("{} took more than {} s", doer, limits.seconds)}};
    case Ending::kOutOfMemory:
      return {{TH_VERDICT_MEMORY_LIMIT,
               fmt::format("{} used more than {} MiB", doer, limits.memory_bytes >> 20)}};
    case Ending::kTooMuchOutput:
      return {{TH_VERDICT_OUTPUT_LIMIT,
               fmt::format("{} printed more than {} KiB", doer, limits.output_bytes >> 10)}};
    case Ending::kTooManyProcesses:
      return {{TH_VERDICT_RUNTIME_ERROR, fmt::format("{} wanted more than {} processes and threads",
                                                     doer, limits.processes)}};
    default:
      return std::nullopt;
  }
}

std::optional<th::Ruling> reported(std::string_view report, std::string_view token) {
  const size_t found = report.find(token);
  if (found == std::string_view::npos) return std::nullopt;
  return parse_ruling(unicode::trimmed(report.substr(found + token.size())));
}

// TransCoder's harnesses end well whatever happens, and print how many inputs agreed.
th::Ruling ruling_on_results(std::string_view output, std::string_view tag) {
  const size_t found = output.rfind(tag);
  if (found == std::string_view::npos) return {TH_VERDICT_FAILED, "the tests printed no results"};
  output.remove_prefix(found + tag.size());
  const auto counts = unicode::words(output.substr(0, output.find('\n')), " ,\r");
  const auto count = [&](size_t i) {
    return i < counts.size() ? unicode::integer<int>(counts[i]).value_or(0) : 0;
  };
  if (count(0) == count(1) && count(1) > 0) return {TH_VERDICT_PASSED};
  return {TH_VERDICT_FAILED, fmt::format("{} of {} inputs agree", count(0), count(1))};
}

}  // namespace

std::string make_token() {
  thread_local std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

std::optional<th::Ruling> parse_ruling(std::string_view text) {
  for (th_verdict verdict = TH_VERDICT_PASSED; verdict <= TH_VERDICT_NO_SOLUTION; ++verdict) {
    const std::string_view name = th_verdict_name(verdict);
    if (text.starts_with(name)) return {{verdict, start_of(text.substr(name.size()))}};
  }
  return std::nullopt;
}

th::Ruling ruling_on(const Job& job, const Outcome& outcome, const Program& program,
                     std::string_view token) {
  if (outcome.ending == Ending::kNotStarted) throw std::runtime_error(outcome.output);
  if (outcome.ending == Ending::kLost) return {TH_VERDICT_RUNTIME_ERROR, describe(outcome)};
  const Limits& limits = job.steps.at(outcome.step).limits;
  if (outcome.step + 1 < job.steps.size()) {
    const auto ruling = ruling_on_limits(outcome, limits, "the compiler");
    if (ruling && outcome.ending != Ending::kTooMuchOutput) return *ruling;
    return {TH_VERDICT_COMPILE_ERROR,
            outcome.output.empty() ? describe(outcome) : start_of(outcome.output)};
  }
  if (const auto ruling = ruling_on_limits(outcome, limits, "it")) return *ruling;
  std::optional<th::Ruling> ruling = reported(outcome.report, token);
  if (!ruling) {
    return {TH_VERDICT_RUNTIME_ERROR, "the tests did not reach their end: " + describe(outcome)};
  }
  if (!ruling->passed()) {
    if (ruling->detail.empty()) ruling->detail = end_of(outcome.output);
    return *ruling;
  }
  if (!outcome.succeeded()) return {TH_VERDICT_RUNTIME_ERROR, describe(outcome)};
  if (program.results_tag.empty()) return {TH_VERDICT_PASSED};
  return ruling_on_results(outcome.output, program.results_tag);
}

std::string describe(const Outcome& outcome) {
  std::string how = "it passed a limit";
  if (outcome.ending == Ending::kExited) how = fmt::format("exit status {}", outcome.code);
  if (outcome.ending == Ending::kSignalled) how = strsignal(outcome.code);
  if (outcome.ending == Ending::kNotStarted) return outcome.output;
  if (outcome.ending == Ending::kLost) return "its sandbox was killed";
  const std::string_view output = end_of(outcome.output);
  return output.empty() ? how : fmt::format("{}\n{}", how, output);
}

}  // namespace runners
