#include "common/sandbox/init/resource_usage.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>

#include "common/file_descriptor.hpp"

namespace runners {
namespace {

struct ProcessStat {
  pid_t id = 0;
  pid_t parent = 0;
  char state = 'X';
  int64_t ticks = 0;
  int64_t threads = 0;
  int64_t pages = 0;

  bool is_busy() const { return state == 'R' || state == 'D'; }
};

// See proc_pid_stat(5). The name in brackets may hold anything, so fields count from its end.
ProcessStat read_stat(const std::string& folder, pid_t id) {
  const std::string line = common::read_file_or_empty(folder + "/" + std::to_string(id) + "/stat");
  const size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) return {};
  ProcessStat status{.id = id, .state = line[name_end + 2]};
  const char* rest = line.c_str() + name_end + 3;
  for (int field = 4; field <= 24; ++field) {
    char* end = nullptr;
    const int64_t value = std::strtoll(rest, &end, 10);
    rest = end;
    if (field == 4) status.parent = static_cast<pid_t>(value);
    if (field >= 14 && field <= 17) status.ticks += value;
    if (field == 20) status.threads = value;
    if (field == 24) status.pages = value;
  }
  return status;
}

std::vector<ProcessStat> read_stats(const std::string& folder) {
  std::vector<ProcessStat> stats;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (id > 0) stats.push_back(read_stat(folder, id));
  }
  return stats;
}

bool has_busy_thread(const ProcessStat& process) {
  if (process.is_busy() || process.threads <= 1) return process.is_busy();
  return std::ranges::any_of(read_stats("/proc/" + std::to_string(process.id) + "/task"),
                             &ProcessStat::is_busy);
}

}  // namespace

ResourceUsage measure_descendants() {
  std::multimap<pid_t, ProcessStat> by_parent;
  for (const ProcessStat& status : read_stats("/proc")) by_parent.emplace(status.parent, status);
  ResourceUsage usage;
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    auto child = by_parent.extract(parents.back());
    if (child.empty()) {
      parents.pop_back();
      continue;
    }
    const ProcessStat& status = child.mapped();
    parents.push_back(status.id);
    usage.processes.push_back(status.id);
    usage.threads += status.threads;
    usage.resident_bytes += status.pages * sysconf(_SC_PAGESIZE);
    usage.cpu_seconds +=
        static_cast<double>(status.ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
    usage.is_busy = usage.is_busy || has_busy_thread(status);
  }
  return usage;
}

}  // namespace runners
