// What the warden's descendants are using, from /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace runners {

struct Census {
  std::vector<pid_t> processes;
  int64_t threads = 0;
  int64_t resident_bytes = 0;
  // With that of the children that they have waited for.
  double cpu_seconds = 0;
  // Whether any thread is running, or waits only for a processor or the disk.
  bool is_busy = false;
};

Census take_census();

}  // namespace runners
