// trainhost run
#include <unistd.h>

#include "host/cli/experiment_loader.hpp"
#include "host/cli/run_start.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/task/compatibility.hpp"
#include "host/task/run_inputs.hpp"
#include "host/train/trainer.hpp"

namespace trainhost {
namespace {

class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent) : path_(parent / ".trainhost-XXXXXX") {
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
int dry_run(Trainer& trainer, Experiment& experiment, Datasets& data, const Mesh& mesh) {
  defer_signals();
  for (const auto& [name, value] : trainer.facts()) note("{}: {}", name, value);
  if (trainer.last_step() > trainer.state().step) {
    trainer.train_step();
    if (trainer.state().last_step_nonfinite()) fail("the first step is not finite");
  }
  for (const Metrics& metrics : {trainer.state().metrics, trainer.evaluate({}).metrics}) {
    for (const auto& [name, value] : metrics) note("{}: {:.6g}", name, value);
  }
  std::optional<ScratchFolder> scratch;
  const std::string folder = mesh.all.broadcast_result([&] {
    // All ranks must see it, as they must the run folder.
    fs::path parent = experiment.config().run.dir;
    while (!fs::exists(parent)) parent = parent.parent_path();
    scratch.emplace(mesh.all.size() == 1 ? fs::temp_directory_path() : parent);
    return (scratch->path() / "checkpoint").string();
  });
  trainer.save_to(folder);
  mesh.all.barrier();
  const Checkpoint saved(folder);
  ModelContext context(experiment, data, {.checkpoint = &saved}, mesh);
  Trainer(experiment, data, context, &saved).allocate();
  mesh.all.barrier();
  note("dry run passed: a step, an evaluation, a save and a load; nothing was kept");
  return 0;
}

void announce_resume(const Checkpoint& resumed, const Experiment& experiment,
                     const std::vector<Change>& changes) {
  note("resuming from {}", resumed.folder());
  for (const Change& change : changes) note("changed {}: {}", change.key, change.description);
  for (const Section* section : rebuilt_plugins(experiment, resumed)) {
    note("changed {}: its plugin {} is another build than the checkpoint's", section->key(),
         section->library().path());
  }
}

int run(const Arguments& arguments, World& world) {
  const std::optional<int64_t> stop_after = arguments.integer("stop-after", 0, INT64_MAX);
  const bool is_dry = arguments.has("dry-run");
  ExperimentLoader loaded(arguments, false, world.launch());
  Experiment& experiment = loaded.experiment();

  RunFolder folder(loaded.config().run.dir);
  RunStart start(arguments, experiment, folder);
  const Json chosen = world.all().broadcast_result([&] {
    std::optional<Checkpoint> checkpoint = start.choose_checkpoint();
    if (!checkpoint) return Json();
    check_same_init(experiment, *checkpoint);
    loaded.resume_from(*std::move(checkpoint));
    return Json(loaded.checkpoint()->folder().string());
  });
  if (!world.is_leader() && !chosen.is_null()) {
    loaded.resume_from(Checkpoint::unchecked(chosen.get<std::string>()));
  }
  const Checkpoint* resumed = loaded.checkpoint();

  Datasets& data = loaded.resolve({}, {kSplits.begin(), kSplits.end()});
  // This call refuses forbidden changes early. The one below lists them with all defaults settled.
  if (resumed != nullptr) check_changes((*resumed)["config"], experiment);
  check_configs_agree(world.all(), experiment);
  if (!is_dry &&
      world.all().broadcast_result([&] { return has_kill_file(loaded.config().health); }) == true)
    return 0;
  const Mesh mesh(world, loaded.config().parallel);
  ModelContext context(experiment, data, loaded.source(), mesh);
  Trainer trainer(experiment, data, context, resumed);
  check_data_agrees(context);
  trainer.allocate();
  context.runners().start();
  if (is_dry) {
    if (!arguments.has("fresh") && world.is_leader()) loaded.warn_if_unable_to_resume();
    return dry_run(trainer, experiment, data, mesh);
  }
  trainer.check_metrics();

  if (world.is_leader()) start.check_inputs_lie_outside(trainer.inputs());
  if (world.is_leader() && resumed != nullptr) {
    const std::vector<Change> changes = check_changes((*resumed)["config"], experiment);
    start.check_owner(&changes);
    announce_resume(*resumed, experiment, changes);
  } else if (world.is_leader()) {
    start.check_owner(nullptr);
  }
  // The run folder is touched only once every rank is ready.
  world.all().barrier();
  const Json owner = world.all().broadcast_result([&] { return start.take_folder(); });
  const ExitReason reason = trainer.run(owner, stop_after);
  if (reason == ExitReason::kDone) return 0;
  const int64_t step = trainer.state().step;
  note("stopped at step {}, saved in {}; {}", step, folder.checkpoint_path(step),
       start.how_to_resume());
  return reason == ExitReason::kInterrupted ? kExitStopped : 0;
}

}  // namespace

Command run_command() {
  return {
      "run",
      "EXP.toml",
      "Trains, resuming if the run folder has a checkpoint",
      {
          kSetFlag,
          kTrustFlag,
          kNprocFlag,
          {"stop-after", "STEP", "Save and exit after this step; the schedule is unchanged"},
          {"resume-from", "CHECKPOINT", "Go on from this folder, or this run's 'best' or a step"},
          {"dry-run", nullptr, "Try a step, an evaluation, a save and a load, and keep nothing"},
          {"fresh", nullptr, "Move the old run aside and start over, unless the job was restarted"},
      },
      [](const Arguments& arguments) {
        exit_on_signals();
        return on_each_rank(arguments, [&](World& world) {
          return with_advice_on_memory([&] { return run(arguments, world); });
        });
      }};
}

}  // namespace trainhost
