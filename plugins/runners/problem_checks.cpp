#include "runners/problem_checks.hpp"

#include "common/sandbox/verdict.hpp"
#include "common/serialize.hpp"

namespace runners {
namespace {

// A reference that is near a limit must not spoil its problem. As its own candidate, it also runs
// twice.
constexpr int kReferenceLimitScale = 2;

bool is_crash(const th::Ruling& ruling) {
  return ruling.verdict == TH_VERDICT_RUNTIME_ERROR || ruling.verdict == TH_VERDICT_TIMEOUT ||
         ruling.verdict == TH_VERDICT_MEMORY_LIMIT || ruling.verdict == TH_VERDICT_OUTPUT_LIMIT;
}

// Tests a problem's reference as if it were a candidate.
th::Ruling run_reference(const Problem& problem, Language& language, const std::stop_token& stop) {
  const std::string reference = source_code::gold_function(problem, language.syntax());
  auto assembled = assemble(problem, reference, language.syntax(), TH_CODE_PLAIN);
  auto* program = std::get_if<Program>(&assembled);
  if (program == nullptr) return std::get<th::Ruling>(assembled);
  program->limit_scale = kReferenceLimitScale;
  return language.run(*program, stop);
}

}  // namespace

th::Ruling ProblemChecks::review(th::Ruling ruling, std::string_view problem,
                                 const Program& program, Language& language,
                                 const std::stop_token& stop) {
  if (ruling.passed() &&
      passes_stubs_.get(problem, [&] { return language.passes_stubs(program, stop); })) {
    return {TH_VERDICT_UNJUDGEABLE,
            "the tests pass a wrong stub: they assert nothing, or go on after a failure"};
  }
  if (!is_crash(ruling) || program.reference.empty()) return ruling;
  const auto run = [&] {
    return run_reference(common::deserialize<Problem>(problem).value_or(Problem()), language, stop);
  };
  const th::Ruling own = reference_rulings_.get(problem, run, is_compile_timeout);
  if (!is_crash(own) || is_compile_timeout(own)) return ruling;
  return {TH_VERDICT_UNJUDGEABLE, fmt::format("the reference itself gets the verdict {}: {}",
                                              th_verdict_name(own.verdict), own.detail)};
}

}  // namespace runners
