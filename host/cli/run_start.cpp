#include "host/cli/run_start.hpp"

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

// Slurm and torchrun restart a job with its command as it was, which must not start the run over.
bool is_restarted() {
  return std::ranges::any_of(
      std::array{"SLURM_RESTART_COUNT", "TORCHELASTIC_RESTART_COUNT"}, [](const char* variable) {
        const char* count = std::getenv(variable);
        return count != nullptr && *count != '\0' && std::string_view(count) != "0";
      });
}

// [run] says where and how a run computes, and not what.
bool alters_the_run(const Change& change) {
  return !change.is_move && !change.key.starts_with("run.");
}

}  // namespace

RunStart::RunStart(const Arguments& arguments, const Experiment& experiment, RunFolder& folder)
    : arguments_(arguments),
      experiment_(experiment),
      folder_(folder),
      config_(resolve_path(".", arguments.operands[0])),
      is_fresh_(arguments.has("fresh") && !is_restarted()) {}

std::optional<Checkpoint> RunStart::choose_checkpoint() {
  const bool is_dry = arguments_.has("dry-run");
  if (!folder_.holds_a_run()) {
    folder_.check_vacant(config_);
  } else if (!is_dry) {
    has_run_ = true;
    folder_.lock();
    owner_ = folder_.owner();
  }
  const bool goes_on = has_run_ && !is_fresh_;
  const std::optional<std::string> from = arguments_.text("resume-from");
  if (!from) return goes_on ? resume_own() : std::nullopt;

  const fs::path source = resolve_path(".", *from);
  if (goes_on && (is_restarted() || is_recorded("branched_from", source))) {
    if (std::optional<Checkpoint> newest = folder_.newest()) return newest;
  }
  const bool is_step = !fs::exists(source) && from->find('/') == std::string::npos;
  Checkpoint chosen = is_step ? folder_.find(*from) : open_checkpoint(source);
  is_rewinding_ = folder_.owns(chosen);
  if (is_rewinding_) return chosen;
  if (goes_on && !folder_.steps().empty()) {
    refuse("{} holds another run than {}. Add --fresh, or set another run.dir.", folder_.path(),
           chosen.folder());
  }
  branches_from_ = source;
  if (goes_on) check_owner(nullptr);
  return chosen;
}

std::optional<Checkpoint> RunStart::resume_own() const {
  std::optional<Checkpoint> newest = folder_.newest();
  const Json status = member(folder_.status(), "status");
  if (!newest && (status == "done" || status == "stopped")) {
    refuse(
        "the run in {} had checkpoints, which are gone. Restore one, or start over with --fresh.",
        folder_.path());
  }
  return newest;
}

bool RunStart::is_recorded(const char* key, const fs::path& path) const {
  const Json& recorded = member(owner_, key);
  const Json& folder = member(owner_, "folder");
  if (!recorded.is_string() || !folder.is_string()) return false;
  const fs::path before = recorded.get<std::string>();
  std::error_code missing;
  return before == path || fs::equivalent(before, path, missing) ||
         moved_along(before, folder.get<std::string>(), folder_.path()) == path;
}

bool RunStart::is_owner(const std::vector<Change>* changes) const {
  std::error_code missing;
  if (fs::equivalent(config_, folder_.path() / RunFolder::kConfig, missing)) return true;
  if (member(owner_, "config").is_string()) return is_recorded("config", config_);
  // With no record, the sign of another project is that its data lies elsewhere and its run does
  // not.
  const auto has_moved = [&](std::string_view prefix) {
    return changes != nullptr && std::ranges::any_of(*changes, [&](const Change& change) {
             return change.is_move && change.key.starts_with(prefix);
           });
  };
  return !has_moved("data.") || has_moved("run.dir");
}

void RunStart::check_owner(const std::vector<Change>* changes) const {
  if (!has_run_ || is_fresh_ || is_rewinding_ || is_owner(changes)) return;
  const Json& recorded = member(owner_, "config");
  const std::string owner = recorded.is_string() ? recorded.get<std::string>() : "another config";
  if (changes != nullptr) {
    const auto change = std::ranges::find_if(*changes, alters_the_run);
    // A warm start fills what its config leaves unset from the run, which hides a difference.
    const bool may_differ =
        experiment_.init() && fs::is_regular_file(owner) && read_file(owner) != read_file(config_);
    if (change == changes->end() && !may_differ) return;
    refuse(
        "{} holds the run of {}, from which {} differs{}. Set another run.name or run.dir; "
        "or, to go on with that run under this config, add --resume-from last once.",
        folder_.path(), owner, config_,
        change == changes->end() ? "" : fmt::format(" ({}: {})", change->key, change->description));
  }
  const fs::path stored = folder_.path() / RunFolder::kConfig;
  if (!fs::exists(stored) || read_file(stored) == experiment_.to_toml(folder_.path())) return;
  refuse("{} holds the run of {}, not of {}. Set another run.name or run.dir, or add --fresh.",
         folder_.path(), owner, config_);
}

void RunStart::check_inputs_lie_outside(const Json& inputs) const {
  if (!has_run_ || !is_fresh_) return;
  std::vector<fs::path> needed{fs::current_path()};
  if (config_.filename() != RunFolder::kConfig) needed.push_back(config_);
  for (const Json& files : inputs) {
    for (const Json& file : files) needed.emplace_back(file.at("path").get<std::string>());
  }
  for (const fs::path& path : needed) {
    if (!is_within(path, folder_.path())) continue;
    refuse("--fresh would move the run folder {} aside, and {} with it. Set another run.dir.",
           folder_.path(), path);
  }
}

Json RunStart::take_folder() {
  if (has_run_ && is_fresh_) note("moved the old run to {}", folder_.vacate());
  folder_.lock();
  if (!has_run_ && folder_.holds_a_run()) {
    refuse("another trainhost has just used the run folder {}", folder_.path());
  }
  // What was recorded before stays, with its paths for where the folder is now.
  const auto carried = [&](const char* key) -> Json {
    const Json& path = member(owner_, key);
    const Json& folder = member(owner_, "folder");
    if (!path.is_string() || !folder.is_string()) return {};
    const fs::path moved =
        moved_along(path.get<std::string>(), folder.get<std::string>(), folder_.path());
    return fs::exists(moved) ? Json(moved.string()) : path;
  };
  Json owner{{"folder", folder_.path().string()}, {"config", config_.string()}};
  if (config_ == folder_.path() / RunFolder::kConfig) owner["config"] = carried("config");
  if (!is_fresh_) owner["branched_from"] = carried("branched_from");
  if (branches_from_) owner["branched_from"] = branches_from_->string();
  return owner;
}

std::string RunStart::how_to_resume() const {
  std::vector<std::string_view> flags;
  if (arguments_.has("fresh")) flags.emplace_back("--fresh");
  if (is_rewinding_) flags.emplace_back("--resume-from");
  if (arguments_.has("stop-after")) flags.emplace_back("--stop-after");
  return flags.empty() ? "the same command resumes"
                       : fmt::format("to resume, leave out {}", fmt::join(flags, " and "));
}

}  // namespace trainhost
