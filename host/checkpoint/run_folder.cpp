#include "host/checkpoint/run_folder.hpp"

#include <charconv>

#include "host/support/foreign_json.hpp"
#include "host/support/messages.hpp"

namespace trainhost {
namespace {

constexpr const char* kStatus = "status.json";
constexpr const char* kConfig = "config.toml";
constexpr const char* kCheckpoints = "checkpoints";
constexpr std::string_view kStepPrefix = "step-";

std::optional<int64_t> parse_step(std::string_view text) {
  int64_t step = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), step);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(step)
                                                                  : std::nullopt;
}

}  // namespace

bool RunFolder::holds_a_run() const { return fs::exists(path_ / kStatus) || !steps().empty(); }

void RunFolder::lock() {
  if (lock_) return;
  if (!holds_a_run() && fs::exists(path_ / kConfig)) {
    refuse(
        "the run folder {} holds no run, but a {} that a run would overwrite. Set another run.dir.",
        path_, kConfig);
  }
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

Json RunFolder::status() const {
  return fs::exists(path_ / kStatus) ? parse_object<Json>(read_file(path_ / kStatus)) : Json();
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
  remove_leftovers(path_ / kCheckpoints);
  for (const int64_t later : steps()) {
    if (later > step) note("moved aside: {}", move_aside(checkpoint_path(later), "abandoned"));
  }
}

void RunFolder::prune(size_t keep, int64_t keep_every, const std::set<int64_t>& bests) const {
  const std::vector<int64_t> all = steps();
  for (size_t i = 0; i + keep < all.size(); ++i) {
    const bool is_kept = bests.contains(all[i]) || (keep_every > 0 && all[i] % keep_every == 0);
    if (!is_kept) remove_folder_atomically(checkpoint_path(all[i]));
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
