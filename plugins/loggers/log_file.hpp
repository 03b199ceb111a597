// A file with one line for each step, which a crash or a resume cannot leave inconsistent.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <trainhost/logger.hpp>

namespace loggers {

// The shortest text that reads back as `value`. Whole numbers have no point and no exponent.
std::string number_text(double value);

// The option `file`, or else `name` in the run folder.
std::filesystem::path chosen_path(const th::Host& host, const th_run& run, const char* name);

class LogFile {
 public:
  // Each line starts with `step_prefix` and its step. The first `append` makes the file.
  LogFile(const th::Host& host, const std::filesystem::path& path, std::string step_prefix);

  const std::filesystem::path& path() const { return path_; }

  // Writes whole lines and flushes them, so that they survive a crash of the process.
  void append(std::string_view lines);
  void sync();

  // If the file exists, replaces it atomically with what `edit` writes, and returns true.
  bool rewrite(const std::function<void(std::istream& old, std::ostream& next)>& edit);

  // Copies the whole lines that lie before `first_step`, adding `suffix` to each. The other lines
  // are appended to PATH.abandoned, under `header`.
  void copy_steps(std::istream& old, std::ostream& next, int64_t first_step,
                  std::string_view header = "", std::string_view suffix = "") const;

  [[noreturn]] void refuse_foreign_file() const;

 private:
  std::optional<int64_t> step_of(std::string_view line) const;

  th::Host host_;
  std::filesystem::path path_;
  std::string step_prefix_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
};

}  // namespace loggers
