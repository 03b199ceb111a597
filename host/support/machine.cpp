#include "host/support/machine.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <limits>
#include <sstream>
#include <thread>

#include "host/support/text.hpp"

namespace trainhost {
namespace {

// A group without a quota says "max" in version 2, and -1 in version 1.
std::optional<double> quota_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

// From a line such as "VmRSS:  1234 kB".
int64_t bytes_listed(const char* file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string word; lines >> word;) {
    if (int64_t kilobytes = 0; word == key && lines >> kilobytes) return kilobytes * 1024;
  }
  return 0;
}

int64_t memory_within_container(std::string_view key) {
  const int64_t machine = bytes_listed("/proc/meminfo", key);
  int64_t container = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> container ? std::min(machine, container)
                                                                 : machine;
}

}  // namespace

int64_t resident_memory() { return bytes_listed("/proc/self/status", "VmRSS:"); }

int64_t peak_resident_memory() { return bytes_listed("/proc/self/status", "VmHWM:"); }

int64_t available_memory() { return memory_within_container("MemAvailable:"); }

int64_t total_memory() { return memory_within_container("MemTotal:"); }

std::optional<double> cgroup_quota(std::string_view membership, const fs::path& mount) {
  std::optional<double> tightest;
  for (const std::string& line : split(membership, '\n')) {
    // ID:CONTROLLERS:PATH, where version 2 lists no controllers.
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), "cpu") == 0) continue;
    for (fs::path group = line.substr(second + 1);; group = group.parent_path()) {
      if (const auto quota = quota_of(mount / controllers / group.relative_path())) {
        tightest = std::min(tightest.value_or(*quota), *quota);
      }
      if (!group.has_relative_path()) break;
    }
  }
  return tightest;
}

int allowed_cores() {
  cpu_set_t affinity;
  int cores = sched_getaffinity(0, sizeof(affinity), &affinity) == 0
                  ? CPU_COUNT(&affinity)
                  : static_cast<int>(std::thread::hardware_concurrency());
  std::ostringstream membership;
  membership << std::ifstream("/proc/self/cgroup").rdbuf();
  if (const auto quota = cgroup_quota(membership.str(), "/sys/fs/cgroup")) {
    cores = std::min(cores, static_cast<int>(std::lround(*quota)));
  }
  const char* asked = std::getenv("OMP_NUM_THREADS");
  if (int limit = 0; asked != nullptr && std::istringstream(asked) >> limit && limit > 0) {
    cores = std::min(cores, limit);
  }
  return std::max(cores, 1);
}

int cores_for_one_of(int ranks) {
  const auto all = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::clamp(all / ranks, 1, allowed_cores());
}

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void tune_process() {
  // By default glibc hands each large buffer back to the kernel, and the next step faults it in
  // again page by page.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);

  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace trainhost
