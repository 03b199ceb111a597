#include "host/telemetry/monitors.hpp"

#include <trainhost/monitor.h>

#include "host/telemetry/background_worker.hpp"

namespace trainhost {
namespace {

constexpr double kShortestHangSeconds = 5;
constexpr double kSecondsToEnd = 1;

}  // namespace

class Monitors::Monitor : public BackgroundWorker<th_monitor> {
 public:
  struct Sample {
    std::map<std::string, double> metrics;
    th_activity activity = TH_ACTIVITY_UNKNOWN;

    void add(th_string name, double value) { metrics[std::string(th::view(name))] = value; }
    void set_activity(th_activity found) { activity = found; }
  };

  explicit Monitor(const Section& section)
      : BackgroundWorker(section), interval_(section.as<MonitorConfig>().every_seconds) {
    plugin().require({{"sample", plugin().table().sample != nullptr}});
  }

  using BackgroundWorker::section;

  // A sample that is overdue says nothing about the present.
  Sample latest() {
    const std::scoped_lock lock(mutex_);
    const Seconds limit = std::max(2 * interval_, Seconds(kShortestHangSeconds));
    if (!called_ || Clock::now() - *called_ < limit) return latest_;
    warn_of_hang();
    return {};
  }

  void await_end(Clock::time_point since) {
    if (ends_within(Seconds(kSecondsToEnd), since)) return;
    const std::scoped_lock lock(mutex_);
    warn_of_hang();
  }

 private:
  void work() override {
    std::unique_lock lock(mutex_);
    do {
      called_ = Clock::now();
      lock.unlock();
      Sample taken = take_sample();
      lock.lock();
      latest_ = std::move(taken);
      called_.reset();
    } while (!changed_.wait_for(lock, interval_, [&] { return is_closed_; }));
  }

  Sample take_sample() {
    Sample sample;
    const th_readings readings{sizeof(th_readings), &sample, th::callback<&Sample::add>,
                               th::callback<&Sample::set_activity>};
    try {
      plugin().call("sample", plugin().table().sample, &readings);
    } catch (const std::exception& error) {
      warn_of_failure(error.what(), "The run goes on.");
    }
    return sample;
  }

  void warn_of_hang() {
    if (std::exchange(has_hung_, true)) return;
    warn("the {} has not returned from sample. The run does not wait for it.", title());
  }

  Seconds interval_;
  Sample latest_;
  // When the call in progress began.
  std::optional<Clock::time_point> called_;
  bool has_hung_ = false;
};

Monitors::Monitors(Experiment& experiment) {
  for (const Section* section : experiment.all("monitor")) {
    all_.push_back(std::make_shared<Monitor>(*section));
  }
}

Monitors::~Monitors() {
  const auto now = Monitor::Clock::now();
  for (const auto& monitor : all_) monitor->close();
  for (const auto& monitor : all_) monitor->await_end(now);
}

void Monitors::start() {
  for (const auto& monitor : all_) monitor->start_thread();
}

Metrics Monitors::latest() const {
  Metrics metrics;
  for (const auto& monitor : all_) {
    for (const auto& [name, value] : monitor->latest().metrics) {
      metrics.emplace_back(fmt::format("monitor/{}/{}", monitor->section().name(), name), value);
    }
  }
  return metrics;
}

std::optional<bool> Monitors::is_idle() const {
  std::optional<bool> verdict;
  for (const auto& monitor : all_) {
    const th_activity activity = monitor->latest().activity;
    if (activity == TH_ACTIVITY_IDLE) return true;
    if (activity == TH_ACTIVITY_BUSY) verdict = false;
  }
  return verdict;
}

}  // namespace trainhost
