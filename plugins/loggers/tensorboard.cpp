// Writes scalars, texts and the config for TensorBoard, in one event file for each start.
#include <fmt/format.h>

#include <chrono>

#include "common/unicode.hpp"
#include "loggers/events.hpp"
#include "loggers/log_file.hpp"
#include "loggers/sample_names.hpp"

namespace {

namespace events = loggers::events;
namespace fs = std::filesystem;

// TensorBoard renders texts as Markdown, so they go in a fence that nothing in them can close.
std::string fenced(std::string_view text) {
  size_t longest = 2;
  size_t run = 0;
  for (const char letter : text) {
    // Python-Markdown drops these two before it looks for fences.
    if (letter != '\x02' && letter != '\x03') run = letter == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return fmt::format("{0}\n{1}\n{0}", std::string(longest + 1, '`'), unicode::to_valid_utf8(text));
}

class TensorBoard {
 public:
  explicit TensorBoard(const th::Host& host) : host_(host) {}

  void start(const th_run& run) {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    unix_time_ = std::chrono::duration<double>(now).count();
    const fs::path folder =
        host_.find<std::string>("dir").value_or(fs::path(run.folder) / "tensorboard");
    // Readers take the files in the order of their names.
    const std::string name = fmt::format("events.out.tfevents.{:.6f}.trainhost", unix_time_);
    file_ = std::make_unique<loggers::LogFile>(host_, folder / name, "");
    file_->append(events::file_version(unix_time_) +
                  events::session_start(unix_time_, run.first_step));
    text(run.first_step, "config", th::view(run.config));
  }

  void report(const th_report& report) {
    unix_time_ = report.unix_time;
    std::string values = events::scalar("time", report.time);
    for (const th_number& number : th::numbers(report)) {
      values += events::scalar(unicode::to_valid_utf8(number.name), number.value);
    }
    file_->append(events::summary(unix_time_, report.step, values));
  }

  void text(int64_t step, std::string_view name, std::string_view text) {
    const std::string value =
        events::markdown(unicode::to_valid_utf8(names_.next(step, name)), fenced(text));
    file_->append(events::summary(unix_time_, step, value));
  }

  void flush() { file_->sync(); }
  void finish(th_outcome /*outcome*/) { flush(); }

 private:
  th::Host host_;
  std::unique_ptr<loggers::LogFile> file_;
  loggers::SampleNames names_;
  double unix_time_ = 0;
};

}  // namespace

TH_EXPORT(th::logger<TensorBoard>({
    .name = "tensorboard",
    .summary = "Writes scalars, samples and the config for TensorBoard",
    .options = {th::option("dir", TH_OPTION_PATH, nullptr,
                           "A folder for this run alone; by default tensorboard in the run folder",
                           nullptr, TH_OPTION_MUTABLE)},
}))
