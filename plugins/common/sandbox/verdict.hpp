// Turns the outcome of a sandboxed job into a verdict.
#pragma once

#include <trainhost/runner.hpp>

#include "common/sandbox/job.hpp"

namespace runners {

// A random secret for one trial. When the tests have finished, the driver reports "TOKEN VERDICT
// DETAIL". A candidate cannot pass without that report, for example by exiting early with 0.
std::string make_proof_token();
// Parses "VERDICT DETAIL".
std::optional<th::Ruling> parse_verdict(std::string_view text);

// The job's last step runs the tests, and any earlier ones compile. Throws if a step could not be
// started. `results_tag` is as in `verdict_for_counts`, or empty if the tests print no counts.
th::Ruling verdict_for(const Job& job, const Outcome& outcome, std::string_view results_tag,
                       std::string_view token);

// For a job that only compiles. It has `passed` if the compiler succeeded.
th::Ruling verdict_for_compiler(const Job& job, const Outcome& outcome);
bool is_compile_timeout(const th::Ruling& ruling);
// TransCoder's harnesses exit with 0 in any case, and print how many inputs gave the right output.
th::Ruling verdict_for_counts(std::string_view output, std::string_view tag);

// How the process ended, such as "exit status 1", and the end of its output.
std::string describe(const Outcome& outcome);

}  // namespace runners
