// trainhost run
#include <unistd.h>

#include "host/cli/opening.hpp"
#include "host/config/changes.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/train/trainer.hpp"

namespace trainhost {
namespace {

// Slurm runs a requeued job's command again as it was, and that must not throw the run away.
bool is_requeued() {
  const char* restarts = std::getenv("SLURM_RESTART_COUNT");
  return restarts != nullptr && std::string_view(restarts) != "0" && *restarts != '\0';
}

// Moving the folder would take these with it.
void check_can_vacate(const RunFolder& folder, const fs::path& config) {
  const fs::path inside = fs::weakly_canonical(folder.path());
  for (const fs::path& path : {fs::current_path(), fs::canonical(config)}) {
    if (!path.lexically_relative(inside).string().starts_with("..") &&
        path != inside / "config.toml") {
      refuse("--fresh would move the run folder {} aside, and {} with it. Set another run.dir.",
             folder.path(), path);
    }
  }
}

// `goes_on` says that the folder holds a run which is to be kept.
std::optional<Checkpoint> checkpoint_to_resume(const Arguments& arguments, const RunFolder& folder,
                                               bool goes_on) {
  const std::optional<std::string> from = arguments.text("resume-from");
  if (goes_on && (!from || is_requeued())) {
    if (std::optional<Checkpoint> newest = folder.newest()) return newest;
  }
  if (!from) return std::nullopt;
  if (!fs::exists(*from) && from->find('/') == std::string::npos) return folder.find(*from);
  Checkpoint chosen = open_checkpoint(resolve_path(".", *from));
  if (goes_on && !folder.steps().empty() && !folder.owns(chosen)) {
    refuse("{} holds another run than {}. Add --fresh, or set another run.dir.", folder.path(),
           chosen.folder());
  }
  return chosen;
}

class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "trainhost-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail("cannot make the folder {}", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

 private:
  std::string path_;
};

// No logger is started: one might write outside the run folder, or to a server.
int rehearse(Training& training) {
  defer_signals();
  for (const auto& [name, value] : training.facts()) note("{}: {}", name, value);
  if (training.planner.last_step() > training.progress.step) {
    const int64_t step = training.progress.step + 1;
    std::deque<Share> shares = training.planner.take(step);
    const double rate = training.schedule.rate_at(step);
    training.progress.add_step(
        shares, Stepper(training.assembly, training.planner, training.optimizer).run(shares, rate),
        rate);
    if (training.progress.bad_steps_in_a_row > 0) fail("the first step is not finite");
  }
  for (const Numbers& numbers :
       {training.progress.numbers, training.evaluator.run(training.progress.step, {}).numbers}) {
    for (const auto& [name, value] : numbers) note("{}: {:.6g}", name, value);
  }
  const ScratchFolder scratch;
  training.save(scratch.path() / "checkpoint");
  const Checkpoint saved(scratch.path() / "checkpoint");
  Assembly assembly(training.assembly.experiment, training.assembly.data, {.own = &saved});
  Training(assembly, &saved).allocate();
  note("dry run passed: a step, an evaluation, a save and a load; nothing was kept");
  return 0;
}

int run(const Arguments& arguments) {
  exit_on_signals();
  const std::optional<int64_t> stop_after = arguments.integer("stop-after", 0, INT64_MAX);
  const bool is_dry = arguments.has("dry-run");
  const bool is_fresh = arguments.has("fresh") && !is_requeued() && !is_dry;
  Opening opening(arguments, false);

  RunFolder folder(opening.experiment.run_folder());
  const bool has_run = !is_dry && folder.holds_a_run();
  if (has_run) folder.lock();
  if (has_run && is_fresh) check_can_vacate(folder, arguments.operands[0]);
  opening.own = checkpoint_to_resume(arguments, folder, has_run && !is_fresh);
  const Checkpoint* resumed = opening.origin().own;

  Data& data = opening.resolve({}, {kSplits.begin(), kSplits.end()});
  // Now, for the sake of its refusals, and again below, once all defaults are settled.
  if (resumed != nullptr) check_changes((*resumed)["config"], opening.experiment);
  Assembly assembly(opening.experiment, data, opening.origin());
  Training training(assembly, resumed);
  training.allocate();
  assembly.runners.start();
  if (is_dry) {
    if (!arguments.has("fresh")) opening.warn_if_unable_to_resume();
    return rehearse(training);
  }
  training.evaluator.try_out(training.progress.step);

  if (resumed != nullptr) {
    note("resuming from {}", resumed->folder());
    for (const std::string& change : check_changes((*resumed)["config"], opening.experiment)) {
      note("changed {}", change);
    }
  }
  if (has_run && is_fresh) note("moved the old run to {}", folder.vacate());
  folder.lock();
  if (!has_run && folder.holds_a_run()) {
    refuse("another trainhost has just used the run folder {}", folder.path());
  }
  const Trainer::Ending ending = Trainer(training, folder).run(stop_after);
  return ending == Trainer::Ending::kInterrupted ? kExitStopped : 0;
}

}  // namespace

Command run_command() {
  return {
      "run",
      "EXP.toml",
      "Trains, resuming if the run folder has a checkpoint",
      {
          kSetFlag,
          {"stop-after", "STEP", "Save and exit after this step; the schedule is unchanged"},
          {"resume-from", "CHECKPOINT", "Go on from this folder, or this run's 'best' or a step"},
          {"dry-run", nullptr, "Try a step, an evaluation, a save and a load, and keep nothing"},
          {"fresh", nullptr,
           "Move the old run aside and start over, unless Slurm requeued the job"},
      },
      run};
}

}  // namespace trainhost
