#include "common/sandbox/toolchain.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "common/sandbox/hash.hpp"
#include "common/sandbox/verdict.hpp"
#include "common/serialize.hpp"

namespace runners {
namespace {

constexpr int64_t kMebibyte = 1 << 20;
constexpr const char* kSizeFile = "size";

fs::path cache_root() {
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && *xdg != '\0') return fs::absolute(xdg) / "trainhost/runners";
  const char* home = std::getenv("HOME");
  return fs::absolute(home != nullptr ? home : ".") / ".cache/trainhost/runners";
}

std::string size_of(const fs::path& folder) {
  uintmax_t size = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() != kSizeFile) size += entry.file_size();
  }
  return std::to_string(size);
}

// Whether a cache entry has its recorded size. A crash or a cleaner of old files may have removed a
// part of it.
bool is_complete(const fs::path& folder) {
  return fs::exists(folder / kSizeFile) &&
         common::read_file_or_empty(folder / kSizeFile) == size_of(folder);
}

common::FileDescriptor open_to_write(const fs::path& path) {
  const int opened = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
  return common::FileDescriptor(
      common::check_syscall(opened, ("cannot write " + path.string()).c_str()));
}

// Takes a file lock. It polls, so that a stop request does not wait for another process.
common::FileDescriptor lock(const fs::path& path, const std::stop_token& stop) {
  common::FileDescriptor file = open_to_write(path);
  while (flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (stop.stop_requested()) throw Stopped();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return file;
}

Limits test_limits_in(const th::Host& host) {
  return {.seconds = host.get<double>("timeout"),
          .memory_bytes = host.get<int64_t>("memory_mb") * kMebibyte,
          .output_bytes = host.get<int64_t>("output_kb") * 1024,
          .file_bytes = host.get<int64_t>("scratch_mb") * kMebibyte,
          .processes = host.get<int64_t>("processes")};
}

Limits compile_limits_in(const th::Host& host) {
  const Limits tests = test_limits_in(host);
  return {.seconds = host.get<double>("compile_timeout"),
          .memory_bytes = std::max(tests.memory_bytes, 2048 * kMebibyte),
          .output_bytes = kMebibyte,
          .file_bytes = std::max(tests.file_bytes, 1024 * kMebibyte),
          .processes = std::max<int64_t>(tests.processes, 256)};
}

}  // namespace

std::vector<th_option> Toolchain::options(std::vector<th_option> own) {
  own.insert(
      own.end(),
      {th::option("timeout", TH_OPTION_FLOAT, "10",
                  "Seconds for a candidate's tests; waiting for a processor is free", "(0, 1e6]"),
       th::option("compile_timeout", TH_OPTION_FLOAT, "60", "The same for compiling it",
                  "(0, 1e6]"),
       th::option("memory_mb", TH_OPTION_INT, "1024", "Memory for all its processes",
                  "[32, 1000000]"),
       th::option("output_kb", TH_OPTION_INT, "1024", "What it may print", "[1, 100000]"),
       th::option("scratch_mb", TH_OPTION_INT, "64", "The size of its folder", "[4, 1000000]"),
       th::option("processes", TH_OPTION_INT, "64", "Its processes and threads at one time",
                  "[1, 100000]"),
       th::option("sandbox", TH_OPTION_BOOL, "true",
                  "false lets candidates use your files and the network; the limits still hold"),
       th::option("mounts", TH_OPTION_PATH, nullptr, "More folders for the sandbox to read",
                  nullptr, TH_OPTION_LIST)});
  return own;
}

Toolchain::Toolchain(const th::Host& host)
    : test_limits_(test_limits_in(host)),
      compile_limits_(compile_limits_in(host)),
      sandbox_(host.get<bool>("sandbox"), test_limits_.file_bytes) {
  for (const std::string& path : host.find<Strings>("mounts").value_or(Strings())) {
    if (!fs::exists(path))
      throw th::OptionError("mounts", "names " + path + ", which is not there");
    sandbox_.mount_read_only(path);
  }
}

fs::path Toolchain::tool(const char* option, const std::string& name) {
  const std::optional<fs::path> found = find_tool(name);
  if (!found)
    throw th::OptionError(option, fmt::format("names '{}', but there is no such program", name));
  for (const fs::path& path : installation_of(*found)) sandbox_.mount_read_only(path);
  return tools_.emplace_back(*found);
}

Limits Toolchain::test_limits(int scale) const {
  return {.seconds = test_limits_.seconds * scale,
          .memory_bytes = test_limits_.memory_bytes * scale,
          .output_bytes = test_limits_.output_bytes * scale,
          .file_bytes = test_limits_.file_bytes,
          .processes = test_limits_.processes * scale};
}

Step Toolchain::test_step(Strings command, std::string token, int scale) const {
  return {.command = std::move(command), .limits = test_limits(scale), .input = std::move(token)};
}

Step Toolchain::compile_step(Strings command) const {
  return {std::move(command), {search_path(), "TMPDIR=."}, compile_limits_};
}

std::string Toolchain::search_path() const {
  std::string path = "PATH=";
  for (const fs::path& tool : tools_) path += tool.parent_path().string() + ":";
  return path + "/usr/local/bin:/usr/bin:/bin";
}

fs::path Toolchain::folder_for(const Recipe& recipe) const {
  Job job = recipe("");
  for (Step& step : job.steps) step.limits = {};
  std::string key = common::serialize(job);
  for (const fs::path& tool : tools_) key += identity_of(tool);
  return cache_root() / hash_hex(key);
}

std::optional<fs::path> Toolchain::find_built(const Recipe& recipe) const {
  const fs::path folder = folder_for(recipe);
  return is_complete(folder) ? std::optional(folder) : std::nullopt;
}

fs::path Toolchain::build(const Recipe& recipe, const std::stop_token& stop) const {
  fs::path folder = folder_for(recipe);
  if (is_complete(folder)) return folder;
  std::error_code error;
  fs::create_directories(folder.parent_path(), error);
  if (error) {
    throw th::InputError(fmt::format("cannot make the cache {}: {}. Set XDG_CACHE_HOME.",
                                     folder.parent_path().string(), error.message()));
  }
  const common::FileDescriptor lock_file = lock(folder.string() + ".lock", stop);
  if (is_complete(folder)) return folder;

  const fs::path draft = folder.string() + ".draft";
  fs::remove_all(draft);
  fs::create_directory(draft);
  Job job = recipe(draft);
  // compile_timeout is meant for candidates, and may be too short for a precompiled header.
  for (Step& step : job.steps) step.limits.seconds = std::max(step.limits.seconds, 120.0);
  const Outcome outcome = sandbox_.run(job, {.writable = {draft}}, stop);
  if (!outcome.succeeded() || fs::is_empty(draft)) {
    fs::remove_all(draft);
    throw th::InputError(fmt::format("{} did not build what the runner needs: {}",
                                     job.steps.at(outcome.step).command[0], describe(outcome)));
  }
  common::write_all(open_to_write(draft / kSizeFile), size_of(draft));
  fs::remove_all(folder);
  fs::rename(draft, folder);
  return folder;
}

}  // namespace runners
