#pragma once

#include "common/file_descriptor.hpp"
#include "runners/sandbox/job.hpp"

namespace runners {

// A step's first process, and the warden's ends of its channels.
struct Launched {
  pid_t id = 0;
  common::FileDescriptor output{};
  common::FileDescriptor report{};
  // See filter.hpp.
  common::FileDescriptor requests{};
};

// Starts it under its limits. Throws if it cannot be started.
Launched launch(const Step& step);

}  // namespace runners
