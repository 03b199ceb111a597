#include "runners/isolation/isolation.hpp"

#include <fmt/ranges.h>

#include "common/sandbox/verdict.hpp"
#include "runners/isolation/launcher.hpp"

namespace runners {

Isolation::Isolation(const Toolchain& toolchain, Mounts mounts)
    : toolchain_(toolchain),
      mounts_(std::move(mounts)),
      launcher_(common::read_file_or_empty(beside_this_plugin(kLauncherFile))) {}

th::Ruling Isolation::run(Job job, const Strings& candidate, const Program& program,
                          const std::stop_token& stop) const {
  const std::string variable =
      fmt::format("{}={}\n", kCandidateVariable, fmt::join(candidate, "\n"));
  return run_with(std::move(job), variable, program, stop);
}

bool Isolation::passes_stubs(const Job& job, const Program& program,
                             const std::stop_token& stop) const {
  return run_with(job, "TRAINHOST_STUB=odd", program, stop).passed() &&
         run_with(job, "TRAINHOST_STUB=zero", program, stop).passed();
}

th::Ruling Isolation::run_with(Job job, const std::string& variable, const Program& program,
                               const std::stop_token& stop) const {
  const std::string token = make_proof_token();
  job.files.push_back({kLauncherFile, launcher_});
  Step& step = job.steps.at(0);
  step.input.insert(0, token);
  step.environment = {fmt::format("LD_PRELOAD=./{}", kLauncherFile), variable};
  // The tests' process, and the launcher's thread in it.
  step.limits.processes += 2;

  Outcome outcome = toolchain_.sandbox().run(job, mounts_, stop);
  // The tests print to the report. The output is the candidate's, so it is only good for details.
  const std::string printed = outcome.report.substr(0, outcome.report.find(token));
  outcome.output += printed;
  th::Ruling ruling = verdict_for(job, outcome, {}, token);
  if (!ruling.passed() || program.results_tag.empty()) return ruling;
  return verdict_for_counts(printed, program.results_tag);
}

}  // namespace runners
