#pragma once

#include "common/file_descriptor.hpp"
#include "common/sandbox/job.hpp"

namespace runners {

// Runs a step until its first process ends, it exceeds a limit, or `host` is closed. All its
// processes are then killed. SIGCHLD must be blocked.
Outcome run_step(const Step& step, const common::FileDescriptor& host);

}  // namespace runners
