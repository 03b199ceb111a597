// Shows a run on stderr: under a progress bar on a terminal, and as plain lines anywhere else.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <cmath>
#include <map>
#include <trainhost/logger.hpp>

#include "common/unicode.hpp"
#include "loggers/terminal.hpp"

namespace {

using loggers::escaped;
using Clock = std::chrono::steady_clock;

constexpr auto kRedrawInterval = std::chrono::milliseconds(100);
constexpr std::string_view kClearLine = "\r\x1B[K";

std::string format_number(double value) {
  return value == std::trunc(value) || std::abs(value) >= 1e4
             ? fmt::format("{:.10g}", std::round(value))
             : fmt::format("{:.5g}", value);
}

// The recent throughput, as an exponential moving average, so that a slow start is soon forgotten.
class ThroughputMeter {
 public:
  void add(const th_progress& now) {
    if (last_) {
      const double elapsed = now.time - last_->time;
      const double decay = std::exp(-elapsed / kDecaySeconds);
      seconds_ = seconds_ * decay + elapsed;
      steps_ = steps_ * decay + static_cast<double>(now.step - last_->step);
      tokens_ = tokens_ * decay + static_cast<double>(now.tokens - last_->tokens);
    }
    last_ = now;
  }

  bool known() const { return seconds_ > 0 && steps_ > 0; }
  double tokens_per_second() const { return tokens_ / seconds_; }
  double seconds_for(int64_t steps) const { return static_cast<double>(steps) * seconds_ / steps_; }

 private:
  static constexpr double kDecaySeconds = 30;

  std::optional<th_progress> last_;
  double seconds_ = 0;
  double steps_ = 0;
  double tokens_ = 0;
};

class Console {
 public:
  // Synchronous, so that its lines stay in order with the host's own messages.
  static constexpr uint32_t kFlags = TH_LOGGER_SYNCHRONOUS;

  explicit Console(const th::Host& host)
      : has_bar_(host.get<bool>("progress_bar") && loggers::can_redraw()) {}

  void start(const th_run& run) {
    last_step_ = run.last_step;
    const std::span facts(run.facts, run.fact_count);
    size_t width = 0;
    for (const th_fact& fact : facts) width = std::max(width, strlen(fact.name));
    std::string banner = fmt::format("trainhost: {}\n", escaped(run.name));
    for (const th_fact& fact : facts) {
      banner += fmt::format("  {:{}}  {}\n", escaped(fact.name), width, escaped(fact.value));
    }
    loggers::print(banner);
  }

  void progress(const th_progress& progress) {
    throughput_.add(progress);
    step_ = progress.step;
    loss_ = progress.loss;
    if (has_bar_ && Clock::now() - drawn_ >= kRedrawInterval) print_above_bar("");
  }

  void report(const th_report& report) {
    // The numbers by the part of their name before the last slash.
    std::map<std::string_view, std::map<std::string_view, double>> groups;
    for (const th_number& number : th::numbers(report)) {
      const std::string_view name = number.name;
      const size_t slash = name.rfind('/');
      groups[name.substr(0, slash)][name.substr(slash + 1)] = number.value;
    }
    std::string lines = has_bar_ ? "" : training_line(report.step, groups);
    for (const auto& [group, numbers] : groups) {
      if (!group.starts_with("valid/") && !group.starts_with("test/")) continue;
      lines += fmt::format("{}  {}", step_label(report.step), escaped(group));
      for (const auto& [name, value] : numbers) {
        lines += fmt::format("  {} {}", escaped(name), format_number(value));
      }
      lines += '\n';
    }
    if (!lines.empty()) print_above_bar(lines);
  }

  void text(int64_t step, std::string_view name, std::string_view text) {
    // Training may produce samples at every logged step. Show them at most 20 times in a run.
    if (name.starts_with("train/") && step != sampled_step_) {
      if (sampled_step_ > 0 && step < sampled_step_ + last_step_ / 20) return;
      sampled_step_ = step;
    }
    std::string lines = fmt::format("{}  {}\n", step_label(step), escaped(name));
    for (const std::string_view line : unicode::split(text, '\n')) {
      lines += fmt::format("  | {}\n", escaped(line));
    }
    print_above_bar(lines);
  }

  void finish(th_outcome /*outcome*/) {
    if (has_bar_ && step_ > 0) loggers::print(std::string(kClearLine) + bar() + '\n');
  }

 private:
  std::string step_label(int64_t step) const {
    return fmt::format("step {:{}}/{}", step, fmt::formatted_size("{}", last_step_), last_step_);
  }

  void add_throughput(std::vector<std::string>& details, int64_t step) const {
    if (!throughput_.known()) return;
    details.push_back(loggers::short_count(throughput_.tokens_per_second()) + " tokens/s");
    details.push_back(loggers::clock_time(throughput_.seconds_for(last_step_ - step)) + " left");
  }

  template <class Groups>
  std::string training_line(int64_t step, const Groups& groups) const {
    const auto train = groups.find("train");
    if (train == groups.end()) return "";
    std::vector<std::string> details{step_label(step)};
    for (const char* name : {"loss", "lr", "grad_norm"}) {
      const auto found = train->second.find(name);
      if (found == train->second.end()) continue;
      details.push_back(fmt::format("{} {}", name, format_number(found->second)));
    }
    add_throughput(details, step);

    std::vector<std::string> tasks;
    for (const auto& [group, numbers] : groups) {
      if (!group.starts_with("train/")) continue;
      // The loss of a task that learns from its own samples says little of its progress.
      for (const char* name : {"reward", "pass_rate"}) {
        if (!numbers.contains(name)) continue;
        details.push_back(fmt::format("{} {}", name, format_number(numbers.at(name))));
      }
      if (!numbers.contains("loss")) continue;
      tasks.push_back(fmt::format("{} {}", escaped(group.substr(strlen("train/"))),
                                  format_number(numbers.at("loss"))));
    }
    if (tasks.size() > 1) details.push_back(fmt::format("({})", fmt::join(tasks, ", ")));
    return fmt::format("{}\n", fmt::join(details, "  "));
  }

  std::string bar() const {
    std::vector<std::string> details;
    if (!std::isnan(loss_)) details.push_back(fmt::format("loss {:.4f}", loss_));
    add_throughput(details, step_);
    const double share =
        static_cast<double>(step_) / static_cast<double>(std::max(last_step_, step_));
    return loggers::progress_line(step_label(step_), share, std::move(details),
                                  loggers::terminal_columns());
  }

  void print_above_bar(const std::string& lines) {
    if (has_bar_ && step_ > 0) {
      loggers::print(std::string(kClearLine) + lines + bar());
      drawn_ = Clock::now();
    } else {
      loggers::print(lines);
    }
  }

  bool has_bar_;
  int64_t last_step_ = 0;
  int64_t step_ = 0;
  int64_t sampled_step_ = 0;
  double loss_ = NAN;
  ThroughputMeter throughput_;
  Clock::time_point drawn_;
};

}  // namespace

TH_EXPORT(th::logger<Console>({
    .name = "console",
    .summary = "Shows the run on stderr: a progress bar on a terminal, else plain lines",
    .options = {th::option("progress_bar", TH_OPTION_BOOL, "true",
                           "Set it to false for plain lines on a terminal too", nullptr,
                           TH_OPTION_MUTABLE)},
}))
