// From what happened in a sandbox to a verdict.
#pragma once

#include <trainhost/runner.hpp>

#include "runners/program.hpp"
#include "runners/sandbox/job.hpp"

namespace runners {

// A secret for one trial. The code that runs the tests reports "TOKEN VERDICT DETAIL" when they are
// over, and nothing else counts.
std::string make_token();
// Reads "VERDICT DETAIL".
std::optional<th::Ruling> parse_ruling(std::string_view text);

// For a job whose last step runs the tests, and whose others compile. Throws if a step could not
// be started.
th::Ruling ruling_on(const Job& job, const Outcome& outcome, const Program& program,
                     std::string_view token);

// "exit status 1", say, and the last of the output.
std::string describe(const Outcome& outcome);

}  // namespace runners
