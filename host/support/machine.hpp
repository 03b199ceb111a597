#pragma once

#include <optional>

#include "host/support/files.hpp"

namespace trainhost {

// The cores that this process may use, by its affinity, its cgroup's quota and OMP_NUM_THREADS.
int allowed_cores();
// The allowed cores for one of a machine's ranks, whether or not a launcher has bound it.
int cores_for_one_of(int ranks);

// The tightest CPU quota on a process's cgroups and their parents, in cores. `membership` is the
// text of /proc/self/cgroup, and `mount` the folder that the cgroups are mounted on.
std::optional<double> cgroup_quota(std::string_view membership, const fs::path& mount);

// The float32 operations a second that one core can do, measured in a few milliseconds. Absent if
// the processor has no SIMD instructions that we know.
std::optional<double> peak_flops_of_core();

// Bytes: this process's resident memory now and at its peak, what the machine could still give,
// and all that it has.
int64_t resident_memory();
int64_t peak_resident_memory();
int64_t available_memory();
int64_t total_memory();

// Seconds since 1970.
double unix_time();

// Tunes the process for training: freed memory is kept for the next step, and a corpus may have
// as many files as the system allows.
void tune_process();

}  // namespace trainhost
