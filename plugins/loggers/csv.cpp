// Writes each report as a row of CSV, and widens the header when a new name appears.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <istream>
#include <ostream>

#include "loggers/csv_cell.hpp"
#include "loggers/log_file.hpp"

namespace {

constexpr std::string_view kHeaderStart = "step,time";

// The cells of the first row, still quoted. Empty if the row is unfinished.
std::vector<std::string> read_header(std::istream& file) {
  std::vector<std::string> cells(1);
  bool in_quotes = false;
  for (char letter = 0; file.get(letter);) {
    if (letter == '"') in_quotes = !in_quotes;
    if (in_quotes || (letter != ',' && letter != '\r' && letter != '\n')) {
      cells.back() += letter;
    } else if (letter == ',') {
      cells.emplace_back();
    } else if (letter == '\n') {
      return cells;
    }
  }
  return {};
}

class Csv {
 public:
  static constexpr uint32_t kFlags = TH_LOGGER_SYNCHRONOUS;

  explicit Csv(const th::Host& host) : host_(host) {}

  void start(const th_run& run) {
    const auto path = loggers::chosen_path(host_, run, "metrics.csv");
    file_ = std::make_unique<loggers::LogFile>(host_, path, "");
    has_header_ = file_->rewrite([&](std::istream& old, std::ostream& next) {
      std::string start(kHeaderStart.size(), '\0');
      start.resize(old.read(start.data(), std::ssize(start)).gcount());
      if (!kHeaderStart.starts_with(start)) file_->refuse_foreign_file();
      old.seekg(0);
      if (auto cells = read_header(old); !cells.empty()) columns_ = std::move(cells);
      next << header();
      file_->copy_steps(old, next, run.first_step, header());
    });
    file_->append("");  // A path that cannot be written fails now, before any training.
  }

  void report(const th_report& report) {
    const size_t known = columns_.size();
    std::vector<std::string> row{std::to_string(report.step), loggers::number_text(report.time)};
    for (const th_number& number : th::numbers(report)) {
      const size_t column = column_for(number.name);
      row.resize(columns_.size());
      row[column] = loggers::number_text(number.value);
    }
    row.resize(columns_.size());

    if (!has_header_) {
      file_->append(header());
      has_header_ = true;
    } else if (columns_.size() > known) {
      widen(columns_.size() - known);
    }
    file_->append(fmt::format("{}\n", fmt::join(row, ",")));
  }

  void flush() {
    if (file_) file_->sync();
  }

  void finish(th_outcome /*outcome*/) { flush(); }

 private:
  std::string header() const { return fmt::format("{}\n", fmt::join(columns_, ",")); }

  size_t column_for(std::string_view name) {
    const std::string title = loggers::csv_cell(name);
    const size_t column = std::ranges::find(columns_, title) - columns_.begin();
    if (column == columns_.size()) columns_.push_back(title);
    return column;
  }

  void widen(size_t added) {
    const bool rewritten = file_->rewrite([&](std::istream& old, std::ostream& next) {
      read_header(old);
      next << header();
      file_->copy_steps(old, next, INT64_MAX, header(), std::string(added, ','));
    });
    if (!rewritten) file_->append(header());  // A pipe cannot be rewritten.
  }

  th::Host host_;
  std::unique_ptr<loggers::LogFile> file_;
  std::vector<std::string> columns_{"step", "time"};
  bool has_header_ = false;
};

}  // namespace

TH_EXPORT(th::logger<Csv>({
    .name = "csv",
    .summary = "Writes metrics.csv, one row for each logged step",
    .options = {th::option("file", TH_OPTION_PATH, nullptr,
                           "Where to write; by default metrics.csv in the run folder", nullptr,
                           TH_OPTION_MUTABLE)},
}))
