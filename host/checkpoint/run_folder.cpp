#include "host/checkpoint/run_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "host/support/foreign_json.hpp"
#include "host/support/messages.hpp"

namespace trainhost {
namespace {

constexpr const char* kStatus = "status.json";
constexpr const char* kOwner = "owner.json";
constexpr const char* kAbandoned = "abandoned";
constexpr const char* kCheckpoints = "checkpoints";
constexpr std::string_view kStepPrefix = "step-";

std::optional<int64_t> parse_step(std::string_view text) {
  int64_t step = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), step);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(step)
                                                                  : std::nullopt;
}

// For "step-00000010", "step-00000010.json" and "step-00000010-rank-1.json".
std::optional<int64_t> step_of_result(const fs::path& name) {
  const std::string stem = name.extension() == ".json" ? name.stem() : name;
  if (!stem.starts_with(kStepPrefix)) return std::nullopt;
  return parse_step(stem.substr(0, stem.find("-rank-")).substr(kStepPrefix.size()));
}

// A shell, `tee` or a scheduler makes these before trainhost starts.
bool is_job_log(const fs::path& path) {
  const fs::path ending = path.extension();
  if (ending == ".log" || ending == ".out" || ending == ".err") return true;
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int stream) {
    struct stat file{};
    struct stat output{};
    return stat(path.c_str(), &file) == 0 && fstat(stream, &output) == 0 &&
           file.st_dev == output.st_dev && file.st_ino == output.st_ino;
  });
}

bool has_only_listed_files(const fs::path& checkpoint) {
  const Json listed = member(Checkpoint::peek(checkpoint), "files");
  return listed.is_object() &&
         std::ranges::all_of(fs::directory_iterator(checkpoint), [&](const fs::path& file) {
           return file.filename() == Checkpoint::kManifest ||
                  listed.contains(file.filename().string());
         });
}

}  // namespace

std::optional<RunFolder> RunFolder::holding(const Checkpoint& checkpoint) {
  RunFolder run(checkpoint.folder().parent_path().parent_path());
  return run.owns(checkpoint) ? std::optional(std::move(run)) : std::nullopt;
}

bool RunFolder::holds_a_run() const {
  // Other programs also write a status.json, and folders named after steps.
  const Json fields = status();
  if (fields.contains("status") && fields.contains("step") && fields.contains("goodput"))
    return true;
  return std::ranges::any_of(steps(), [&](int64_t step) {
    return fs::exists(checkpoint_path(step) / Checkpoint::kVocabulary) &&
           fs::exists(checkpoint_path(step) / Checkpoint::kManifest);
  });
}

void RunFolder::check_vacant(const fs::path& config) const {
  std::error_code unknown;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, unknown)) {
    const fs::path name = entry.path().filename();
    const bool is_config = name != kConfig && fs::equivalent(entry, config, unknown);
    const bool is_empty_folder = entry.is_directory(unknown) && fs::is_empty(entry, unknown);
    if (is_config || is_empty_folder || is_job_log(entry) || name.string().starts_with('.') ||
        name == "lost+found") {
      continue;
    }
    refuse(
        "the run folder {} holds no run, but other files, such as {}. Set run.dir to a new or "
        "empty "
        "folder.",
        path_, name);
  }
}

void RunFolder::lock() {
  if (lock_) return;
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) refuse("cannot make the run folder {}: {}", path_, error.message());
  File file = File::for_locking(path_ / ".lock");
  if (!file.try_lock()) {
    refuse("the run folder {} is locked: another trainhost is running in it", path_);
  }
  lock_ = std::move(file);
}

fs::path RunFolder::vacate() {
  fs::path moved = move_aside(path_, "old");
  lock_.reset();
  return moved;
}

void RunFolder::write_config(std::string_view toml) const {
  write_atomically(path_ / kConfig, toml);
}

void RunFolder::write_status(const Json& fields) const {
  write_atomically(path_ / kStatus, json_text(fields) + "\n");
}

void RunFolder::write_owner(const Json& fields) const {
  write_atomically(path_ / kOwner, json_text(fields) + "\n");
}

Json RunFolder::status() const { return read_object(kStatus); }

Json RunFolder::owner() const { return read_object(kOwner); }

Json RunFolder::read_object(const char* name) const {
  return fs::is_regular_file(path_ / name) ? parse_object<Json>(read_file(path_ / name)) : Json();
}

fs::path RunFolder::checkpoint_path(int64_t step) const {
  return path_ / kCheckpoints / fmt::format("{}{:08}", kStepPrefix, step);
}

bool RunFolder::owns(const Checkpoint& checkpoint) const {
  std::error_code missing;
  return fs::equivalent(checkpoint.folder(), checkpoint_path(checkpoint.step()), missing);
}

std::vector<int64_t> RunFolder::steps() const {
  std::vector<int64_t> found;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / kCheckpoints, missing)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kStepPrefix)) continue;
    const std::optional<int64_t> step = parse_step(name.substr(kStepPrefix.size()));
    if (step && checkpoint_path(*step) == entry.path()) found.push_back(*step);
  }
  std::ranges::sort(found);
  return found;
}

std::optional<Checkpoint> RunFolder::newest() const {
  const std::vector<int64_t> all = steps();
  return all.empty() ? std::nullopt : std::optional(newest_of(all));
}

Checkpoint RunFolder::newest_of(const std::vector<int64_t>& all) const {
  for (size_t left = all.size(); left > 0; --left) {
    try {
      return Checkpoint(checkpoint_path(all[left - 1]));
    } catch (const Checkpoint::Damaged& damage) {
      warn("{}", damage.what());
    }
  }

  refuse("every checkpoint in {} is damaged. Restore one from a copy, or start over with --fresh.",
         path_);
}

Checkpoint RunFolder::find(const std::string& which) const {
  const std::vector<int64_t> all = steps();
  if (all.empty()) refuse("{} is neither a checkpoint nor a run folder with one", path_);
  std::optional<int64_t> step = parse_step(which);
  if (which == "last" || which == "best") {
    Checkpoint last = newest_of(all);
    if (which == "last") return last;
    const Json& names = last["config"].at("eval").at("best");
    const Json& best = names.empty() ? names : member(last["best"], names[0].get<std::string>());
    if (best.empty()) {
      refuse("{} has no best checkpoint: that takes eval.best and an evaluation", path_);
    }
    step = best.at("step");
  }
  if (!step) refuse("a checkpoint is chosen by 'last', 'best' or a step, not '{}'", which);
  if (!std::ranges::binary_search(all, *step)) {
    refuse("{} has no checkpoint of step {}, only of {}", path_, *step, fmt::join(all, ", "));
  }
  return Checkpoint(checkpoint_path(*step));
}

void RunFolder::rewind_to(int64_t step) const {
  remove_leftovers(path_ / kCheckpoints, kStepPrefix);
  for (const int64_t later : steps()) {
    if (later > step) note("moved aside: {}", move_aside(checkpoint_path(later), kAbandoned));
  }
  for (const char* folder : {"hypotheses", "traces"}) {
    std::error_code missing;
    const std::vector<fs::path> entries(fs::directory_iterator(path_ / folder, missing), {});
    for (const fs::path& entry : entries) {
      if (step_of_result(entry.filename()).value_or(step) > step) move_aside(entry, kAbandoned);
    }
  }
}

void RunFolder::make_room_for(int64_t step) const {
  const fs::path old = checkpoint_path(step);
  if (fs::exists(old) && !has_only_listed_files(old)) {
    note("moved aside: {}", move_aside(old, kAbandoned));
  }
}

void RunFolder::prune(const Retention& retention) const {
  const std::vector<int64_t> all = steps();
  for (size_t i = 0; i + retention.newest < all.size(); ++i) {
    const int64_t step = all[i];
    const bool is_kept = step < retention.before || retention.bests.contains(step) ||
                         (retention.every > 0 && step % retention.every == 0);
    if (!is_kept && has_only_listed_files(checkpoint_path(step))) {
      remove_folder_atomically(checkpoint_path(step));
    }
  }
}

Checkpoint open_checkpoint(const fs::path& path, const std::string& which) {
  if (!fs::exists(path)) refuse("there is no run or checkpoint at {}", path);
  if (!fs::exists(path / Checkpoint::kManifest)) return RunFolder(path).find(which);
  Checkpoint checkpoint(path);
  if (which != "last" && parse_step(which) != checkpoint.step()) {
    refuse("{} is one checkpoint. To choose '{}', name its run folder.", path, which);
  }
  return checkpoint;
}

}  // namespace trainhost
