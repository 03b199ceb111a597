#include "common/sandbox/verdict.hpp"

#include <fmt/format.h>

#include <cstring>
#include <random>

#include "common/unicode.hpp"

namespace runners {
namespace {

constexpr size_t kDetailBytes = 1000;
// The Java compiler's driver starts the details of its limits with it too.
constexpr std::string_view kCompiler = "the compiler";

std::string head_of(std::string_view text) {
  return std::string(unicode::trimmed(text).substr(0, kDetailBytes));
}

std::string_view tail_of(std::string_view text) {
  text = unicode::trimmed(text);
  return text.substr(text.size() - std::min(text.size(), kDetailBytes));
}

std::optional<th::Ruling> verdict_for_limits(const Outcome& outcome, const Limits& limits,
                                             std::string_view subject) {
  switch (outcome.termination) {
    case Termination::kTimeLimit:
      return {{TH_VERDICT_TIMEOUT, fmt::format("{} took more than {} s", subject, limits.seconds)}};
    case Termination::kMemoryLimit:
      return {{TH_VERDICT_MEMORY_LIMIT,
               fmt::format("{} used more than {} MiB", subject, limits.memory_bytes >> 20)}};
    case Termination::kOutputLimit:
      return {{TH_VERDICT_OUTPUT_LIMIT,
               fmt::format("{} printed more than {} KiB", subject, limits.output_bytes >> 10)}};
    case Termination::kProcessLimit:
      return {{TH_VERDICT_RUNTIME_ERROR, fmt::format("{} wanted more than {} processes and threads",
                                                     subject, limits.processes)}};
    default:
      return std::nullopt;
  }
}

std::optional<th::Ruling> verdict_in_report(std::string_view report, std::string_view token) {
  const size_t found = report.find(token);
  if (found == std::string_view::npos) return std::nullopt;
  return parse_verdict(unicode::trimmed(report.substr(found + token.size())));
}

}  // namespace

std::string make_proof_token() {
  thread_local std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

std::optional<th::Ruling> parse_verdict(std::string_view text) {
  for (th_verdict verdict = TH_VERDICT_PASSED; verdict <= TH_VERDICT_UNJUDGEABLE; ++verdict) {
    const std::string_view name = th_verdict_name(verdict);
    if (text.starts_with(name)) return {{verdict, head_of(text.substr(name.size()))}};
  }
  return std::nullopt;
}

th::Ruling verdict_for_counts(std::string_view output, std::string_view tag) {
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

th::Ruling verdict_for_compiler(const Job& job, const Outcome& outcome) {
  if (outcome.termination == Termination::kNotStarted) throw std::runtime_error(outcome.output);
  if (outcome.termination == Termination::kSandboxKilled)
    return {TH_VERDICT_RUNTIME_ERROR, describe(outcome)};
  if (outcome.succeeded()) return {TH_VERDICT_PASSED};
  const auto result = verdict_for_limits(outcome, job.steps.at(outcome.step).limits, kCompiler);
  if (result && outcome.termination != Termination::kOutputLimit) return *result;
  return {TH_VERDICT_COMPILE_ERROR,
          outcome.output.empty() ? describe(outcome) : head_of(outcome.output)};
}

bool is_compile_timeout(const th::Ruling& ruling) {
  return ruling.verdict == TH_VERDICT_TIMEOUT && ruling.detail.starts_with(kCompiler);
}

th::Ruling verdict_for(const Job& job, const Outcome& outcome, std::string_view results_tag,
                       std::string_view token) {
  const bool has_run_tests = outcome.step + 1 == job.steps.size() &&
                             outcome.termination != Termination::kNotStarted &&
                             outcome.termination != Termination::kSandboxKilled;
  if (!has_run_tests) return verdict_for_compiler(job, outcome);
  const Limits& limits = job.steps.back().limits;
  if (const auto result = verdict_for_limits(outcome, limits, "it")) return *result;
  std::optional<th::Ruling> result = verdict_in_report(outcome.report, token);
  if (!result) {
    return {TH_VERDICT_RUNTIME_ERROR, "the tests did not reach their end: " + describe(outcome)};
  }
  if (!result->passed()) {
    if (result->detail.empty()) result->detail = tail_of(outcome.output);
    return *result;
  }
  if (!outcome.succeeded()) return {TH_VERDICT_RUNTIME_ERROR, describe(outcome)};
  if (results_tag.empty()) return {TH_VERDICT_PASSED};
  return verdict_for_counts(outcome.output, results_tag);
}

std::string describe(const Outcome& outcome) {
  std::string how = "it passed a limit";
  if (outcome.termination == Termination::kExited)
    how = fmt::format("exit status {}", outcome.code);
  if (outcome.termination == Termination::kSignalled) how = strsignal(outcome.code);
  if (outcome.termination == Termination::kNotStarted) return outcome.output;
  if (outcome.termination == Termination::kSandboxKilled) return "its sandbox was killed";
  const std::string_view output = tail_of(outcome.output);
  return output.empty() ? how : fmt::format("{}\n{}", how, output);
}

}  // namespace runners
