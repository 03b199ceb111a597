// Measures the resources that the descendants of this process use, from /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace runners {

struct ResourceUsage {
  std::vector<pid_t> processes;
  int64_t threads = 0;
  int64_t resident_bytes = 0;
  // Includes the time of the children that they have waited for.
  double cpu_seconds = 0;
  // Whether any thread is running, or waits only for a processor or the disk.
  bool is_busy = false;
};

ResourceUsage measure_descendants();

}  // namespace runners
