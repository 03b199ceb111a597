#include "host/telemetry/goodput.hpp"

#include "host/support/error.hpp"
#include "host/support/machine.hpp"
#include "host/support/phase.hpp"
#include "host/support/secrets.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

using Causes = std::map<std::string, double>;

double total_of(const Causes& causes) {
  double total = 0;
  for (const auto& [cause, seconds] : causes) total += seconds;
  return total;
}

}  // namespace

GoodputTracker::GoodputTracker(RunFolder folder, double kept_seconds) : folder_(std::move(folder)) {
  const Json old = folder_.status();
  for (const auto& [cause, seconds] : member(old, "seconds").items()) {
    if (seconds.is_number()) before_[cause] = seconds;
  }
  const double trained = before_[Phase::kStep.cause];
  before_["lost"] += std::max(trained - kept_seconds, 0.0);
  before_[Phase::kStep.cause] = kept_seconds;
  const double began = unix_time() - total_of(Phase::seconds_by_cause());
  // A finished run that is made longer was not waiting to be restarted.
  if (member(old, "updated").is_number() && member(old, "status") != "done") {
    before_["down"] += std::max(began - old["updated"].get<double>(), 0.0);
  }
}

Causes GoodputTracker::seconds_by_cause() const {
  Causes causes = before_;
  for (const auto& [cause, seconds] : Phase::seconds_by_cause()) causes[cause] += seconds;
  return causes;
}

void GoodputTracker::write_status(std::string_view status, int64_t step, std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  Causes causes = seconds_by_cause();
  written_at_ = unix_time();
  Json fields{{"status", status}, {"step", step}};
  if (!reason.empty()) fields["reason"] = redact_urls(reason);
  fields.update({{"updated", written_at_.load()},
                 {"goodput", causes[Phase::kStep.cause] / total_of(causes)},
                 {"seconds", causes}});
  folder_.write_status(fields);
}

void GoodputTracker::refresh(int64_t step) {
  constexpr double kSecondsBetween = 10;
  if (unix_time() > written_at_ + kSecondsBetween) write_status("running", step);
}

void GoodputTracker::add_event(std::string_view name, int64_t step, double seconds) {
  const Json event{{"event", name}, {"step", step}, {"ended", unix_time()}, {"seconds", seconds}};
  const std::scoped_lock lock(mutex_);
  File::for_appending(folder_.path() / "events.jsonl").write(json_text(event) + "\n");
}

std::string GoodputTracker::summary() const {
  Causes causes = seconds_by_cause();
  const double total = total_of(causes);
  const double trained = causes.extract(Phase::kStep.cause).mapped();
  std::string text =
      fmt::format("goodput: {:.0f}% of {} was training", 100 * trained / total, as_duration(total));
  std::multimap<double, std::string, std::greater<>> longest_first;
  for (const auto& [cause, seconds] : causes) {
    if (seconds >= 0.05) longest_first.emplace(seconds, cause);
  }
  for (const char* separator = "; "; const auto& [seconds, cause] : longest_first) {
    text += fmt::format("{}{} {}", std::exchange(separator, ", "), cause, as_duration(seconds));
  }
  return text;
}

}  // namespace trainhost
