#pragma once

#include "common/file_descriptor.hpp"
#include "common/sandbox/job.hpp"

namespace runners {

// A step's first process, and sandbox-init's ends of its pipes.
struct StepProcess {
  pid_t id = 0;
  common::FileDescriptor output{};
  common::FileDescriptor report{};
  // Receives the seccomp notifications; see seccomp_filter.hpp.
  common::FileDescriptor listener{};
};

// Starts a step under its resource limits. Throws if it cannot be started.
StepProcess launch(const Step& step);

}  // namespace runners
