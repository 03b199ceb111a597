// Writes each report, and each text, as one line of strict JSON.
#include <fmt/format.h>

#include <cmath>

#include "loggers/json.hpp"
#include "loggers/log_file.hpp"

namespace {

using loggers::json_text;
using loggers::LogFile;

constexpr const char* kStepPrefix = R"({"step":)";

std::string json_number(double value) {
  return std::isfinite(value) ? loggers::number_text(value) : "null";
}

class Jsonl {
 public:
  static constexpr uint32_t kFlags = TH_LOGGER_SYNCHRONOUS;

  explicit Jsonl(const th::Host& host) : host_(host) {}

  void start(const th_run& run) {
    std::filesystem::path path = loggers::chosen_path(host_, run, "metrics.jsonl");
    metrics_ = resumed(path, run.first_step);
    metrics_->append("");  // A path that cannot be written fails now, before any training.
    if (host_.find<std::string>("file") && std::filesystem::is_regular_file(path)) {
      path.replace_extension(".samples.jsonl");
    } else {
      path = std::filesystem::path(run.folder) / "samples.jsonl";
    }
    samples_ = resumed(path, run.first_step);
  }

  void report(const th_report& report) {
    std::string line =
        fmt::format(R"({}{},"time":{})", kStepPrefix, report.step, json_number(report.time));
    for (const th_number& number : th::numbers(report)) {
      line += fmt::format(",{}:{}", json_text(number.name), json_number(number.value));
    }
    metrics_->append(line + "}\n");
  }

  void text(int64_t step, std::string_view name, std::string_view text) {
    samples_->append(fmt::format("{}{},\"name\":{},\"text\":{}}}\n", kStepPrefix, step,
                                 json_text(name), json_text(text)));
  }

  void flush() {
    if (metrics_) metrics_->sync();
    if (samples_) samples_->sync();
  }

  void finish(th_outcome /*outcome*/) { flush(); }

 private:
  std::unique_ptr<LogFile> resumed(const std::filesystem::path& path, int64_t first_step) const {
    auto file = std::make_unique<LogFile>(host_, path, kStepPrefix);
    file->rewrite(
        [&](std::istream& old, std::ostream& next) { file->copy_steps(old, next, first_step); });
    return file;
  }

  th::Host host_;
  std::unique_ptr<LogFile> metrics_;
  std::unique_ptr<LogFile> samples_;
};

}  // namespace

TH_EXPORT(th::logger<Jsonl>({
    .name = "jsonl",
    .summary = "Writes metrics.jsonl, one JSON object for each logged step, and samples.jsonl",
    .options = {th::option("file", TH_OPTION_PATH, nullptr,
                           "Where to write; by default metrics.jsonl in the run folder", nullptr,
                           TH_OPTION_MUTABLE)},
}))
