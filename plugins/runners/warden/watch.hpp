#pragma once

#include "runners/sandbox/descriptor.hpp"
#include "runners/sandbox/job.hpp"

namespace runners {

// Runs a step until its first process ends, it passes a limit, or `host` is closed. None of its
// processes is left afterwards. SIGCHLD must be blocked.
Outcome run_step(const Step& step, const Descriptor& host);

}  // namespace runners
