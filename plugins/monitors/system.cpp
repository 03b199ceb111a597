// The CPU, memory, disk and network, as /proc shows them.
#include <ctime>
#include <fstream>
#include <map>
#include <sstream>
#include <trainhost/monitor.hpp>

namespace {

using Table = std::map<std::string, double>;

// A process that uses fewer cores than this is idle. Even a blocked one has threads that wake now
// and then.
constexpr double kIdleCores = 0.02;

// Parses a file with lines such as "MemTotal: 1024 kB". Empty if it cannot be read.
Table read_table(const char* path) {
  Table table;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string name;
    std::string unit;
    double value = 0;
    if (!(std::getline(words, name, ':') >> value)) continue;
    words >> unit;
    table[name] = unit == "kB" ? value * 1024 : value;
  }
  return table;
}

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

void add_cpu_ticks(Table& counters) {
  std::ifstream file("/proc/stat");
  std::string label;
  file >> label;
  for (const std::string_view state :
       {"user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"}) {
    double ticks = 0;
    if (!(file >> ticks)) return;
    counters["ticks"] += ticks;
    if (state != "idle") counters[state == "iowait" ? "iowait" : "working"] += ticks;
  }
}

void add_network_bytes(Table& counters) {
  std::ifstream file("/proc/net/dev");
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string device;
    std::getline(words >> std::ws, device, ':');
    std::vector<double> columns;
    for (double value = 0; words >> value;) columns.push_back(value);
    if (device == "lo" || columns.size() < 9) continue;
    counters["received"] += columns[0];
    counters["sent"] += columns[8];
  }
}

// Reads the cumulative counters. In a container, all but the clocks may be missing.
Table read_counters() {
  Table counters = read_table("/proc/self/io");
  add_cpu_ticks(counters);
  add_network_bytes(counters);
  counters["seconds"] = seconds_on(CLOCK_MONOTONIC);
  // Leave out this thread's own time, or frequent sampling would make a stalled run look busy.
  counters["cpu"] = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID);
  return counters;
}

class System {
 public:
  void sample(const th::Readings& readings) {
    add_gauges(readings);
    Table now = read_counters();
    if (!before_.empty()) add_rates(readings, now);
    before_ = std::move(now);
  }

 private:
  void add_gauges(const th::Readings& readings) const {
    Table gauges = read_table("/proc/self/status");
    gauges.merge(read_table("/proc/meminfo"));
    if (gauges.empty()) throw std::runtime_error("cannot read /proc");
    for (const auto& [name, field] : {std::pair{"memory_total_bytes", "MemTotal"},
                                      {"memory_available_bytes", "MemAvailable"},
                                      {"process_memory_bytes", "VmRSS"},
                                      {"process_peak_memory_bytes", "VmHWM"},
                                      {"process_threads", "Threads"}}) {
      if (gauges.contains(field)) readings.add(name, gauges.at(field));
    }
    if (double load = 0; std::ifstream("/proc/loadavg") >> load) readings.add("load", load);
  }

  void add_rates(const th::Readings& readings, const Table& now) const {
    // A counter falls when a network device goes away.
    const auto increase = [&](const char* counter) -> std::optional<double> {
      if (!now.contains(counter) || !before_.contains(counter)) return std::nullopt;
      return std::max(0.0, now.at(counter) - before_.at(counter));
    };
    const auto add_ratio = [&](const char* name, const char* counter, const char* base) {
      const std::optional<double> part = increase(counter);
      const double whole = increase(base).value_or(0);
      if (part && whole > 0) readings.add(name, *part / whole);
    };
    add_ratio("cpu_utilization", "working", "ticks");
    add_ratio("cpu_iowait", "iowait", "ticks");
    add_ratio("process_cores", "cpu", "seconds");
    add_ratio("process_read_bytes_per_sec", "read_bytes", "seconds");
    add_ratio("process_written_bytes_per_sec", "write_bytes", "seconds");
    add_ratio("network_received_bytes_per_sec", "received", "seconds");
    add_ratio("network_sent_bytes_per_sec", "sent", "seconds");
    readings.set_idle(increase("cpu") < kIdleCores * increase("seconds").value_or(0));
  }

  Table before_;
};

}  // namespace

TH_EXPORT(th::monitor<System>({
    .name = "system",
    .summary = "Measures the CPU, memory, disk and network, from /proc",
}))
