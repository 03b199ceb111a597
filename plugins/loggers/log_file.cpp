#include "loggers/log_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>
#include <trainhost/limits.hpp>
#include <utility>

namespace loggers {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* action, const fs::path& path) {
  throw std::system_error(errno, std::generic_category(),
                          fmt::format("cannot {} {}", action, path.string()));
}

// fsync fails with EINVAL on a pipe or a device, which has nothing to sync.
bool synced(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL; }

void sync_path(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("write", path);
  const bool done = synced(descriptor);
  close(descriptor);
  if (!done) fail("write", path);
}

}  // namespace

std::string number_text(double value) {
  if (std::isnan(value)) return "nan";
  const bool whole = std::abs(value) < 0x1p63 && value == std::trunc(value);
  return whole ? fmt::to_string(static_cast<int64_t>(value)) : fmt::to_string(value);
}

fs::path chosen_path(const th::Host& host, const th_run& run, const char* name) {
  const std::optional<std::string> chosen = host.find<std::string>("file");
  if (!chosen) return fs::path(run.folder) / name;
  // A rewrite must replace a link's target, and not the link.
  return fs::is_regular_file(*chosen) ? fs::canonical(*chosen) : fs::path(*chosen);
}

LogFile::LogFile(const th::Host& host, const fs::path& path, std::string step_prefix)
    : host_(host), path_(fs::absolute(path)), step_prefix_(std::move(step_prefix)) {
  // In someone else's run folder, a link might lead to a file of the user's. /dev/stdout is fine.
  if (fs::is_symlink(path_) && !fs::is_other(path_)) {
    throw th::InputError(fmt::format("cannot write {}: it is a link", path_.string()));
  }
}

void LogFile::append(std::string_view lines) {
  if (!file_) {
    std::error_code reported_by_fopen;
    fs::create_directories(path_.parent_path(), reported_by_fopen);
    file_.reset(std::fopen(path_.c_str(), "ae"));
  }
  if (!file_ || std::fwrite(lines.data(), 1, lines.size(), file_.get()) != lines.size() ||
      std::fflush(file_.get()) != 0) {
    fail("write", path_);
  }
}

void LogFile::sync() {
  if (file_ && !synced(fileno(file_.get()))) fail("write", path_);
}

bool LogFile::rewrite(const std::function<void(std::istream&, std::ostream&)>& edit) {
  if (!fs::is_regular_file(path_)) return false;
  std::ifstream old(path_, std::ios::binary);
  if (!old) fail("read", path_);
  const fs::path temporary = fs::path(path_) += ".partial";
  try {
    fs::remove(temporary);  // In someone else's folder it might be a link to a file of the user's.
    std::ofstream next(temporary, std::ios::binary);
    if (!next) fail("write", temporary);
    edit(old, next);
    if (old.bad()) fail("read", path_);
    next.close();
    if (!next) fail("write", temporary);
    sync_path(temporary);
    fs::rename(temporary, path_);
  } catch (...) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
  file_.reset();
  sync_path(path_.parent_path());
  return true;
}

void LogFile::copy_steps(std::istream& old, std::ostream& next, int64_t first_step,
                         std::string_view header, std::string_view suffix) const {
  LogFile abandoned(host_, fs::path(path_) += ".abandoned", step_prefix_);
  size_t damaged = 0;
  bool is_first_line = old.tellg() == 0;
  for (std::string line; th::read_line(old, line); is_first_line = false) {
    const bool is_unfinished = old.eof();
    const std::optional<int64_t> step = step_of(line);
    // A power cut can leave zeros where the last lines were.
    const bool is_valid = step && line.find('\0') == std::string::npos;
    const bool is_log_line =
        step || line.starts_with('\0') || (is_unfinished && step_prefix_.starts_with(line));
    if (is_first_line && !is_log_line) refuse_foreign_file();
    if (line.ends_with('\r')) line.pop_back();
    if (is_valid && !is_unfinished && *step < first_step) {
      next << line << suffix << '\n';
    } else {
      abandoned.append(fmt::format("{}{}\n", std::exchange(header, {}), line));
      damaged += is_valid || is_unfinished ? 0 : 1;
    }
  }
  abandoned.sync();
  if (damaged > 0) {
    host_.warn(fmt::format("moved {} damaged lines to {}", damaged, abandoned.path().string()));
  }
}

void LogFile::refuse_foreign_file() const {
  throw th::OptionError(
      "file", path_.string() + " holds something other than this log; move it, or choose another");
}

std::optional<int64_t> LogFile::step_of(std::string_view line) const {
  if (!line.starts_with(step_prefix_)) return std::nullopt;
  line.remove_prefix(step_prefix_.size());
  if (line.starts_with(' ')) line.remove_prefix(1);
  int64_t step = 0;
  const auto parsed = std::from_chars(line.data(), line.data() + line.size(), step);
  return parsed.ec == std::errc() ? std::optional(step) : std::nullopt;
}

}  // namespace loggers
