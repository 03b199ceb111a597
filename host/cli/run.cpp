// trainhost run
#include <unistd.h>

#include "host/cli/opening.hpp"
#include "host/cli/run_start.hpp"
#include "host/health/memory.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/train/combinations.hpp"
#include "host/train/inputs.hpp"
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
int rehearse(Training& training) {
  defer_signals();
  for (const auto& [name, value] : training.facts()) note("{}: {}", name, value);
  if (training.planner.last_step() > training.progress.step) {
    training.step(nullptr);
    if (training.progress.bad_steps_in_a_row > 0) fail("the first step is not finite");
  }
  for (const Numbers& numbers : {training.progress.numbers, training.evaluate({}).numbers}) {
    for (const auto& [name, value] : numbers) note("{}: {:.6g}", name, value);
  }
  const Mesh& mesh = training.assembly.mesh;
  std::optional<ScratchFolder> scratch;
  const std::string folder = mesh.all.from_first([&] {
    // All ranks must see it, as they must the run folder.
    fs::path parent = training.assembly.experiment.run_folder();
    while (!fs::exists(parent)) parent = parent.parent_path();
    scratch.emplace(mesh.all.size() == 1 ? fs::temp_directory_path() : parent);
    return (scratch->path() / "checkpoint").string();
  });
  training.save(folder, [] {});
  training.writer.wait();
  mesh.all.barrier();
  const Checkpoint saved(folder);
  Assembly assembly(training.assembly.experiment, training.assembly.data, {.own = &saved}, mesh);
  Training(assembly, &saved).allocate();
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
  Opening opening(arguments, false, world.placement());

  RunFolder folder(opening.experiment.run_folder());
  RunStart start(arguments, opening.experiment, folder);
  const Json chosen = world.all().from_first([&] {
    opening.own = start.choose_checkpoint();
    if (opening.own) check_same_init(opening.experiment, *opening.own);
    return opening.own ? Json(opening.own->folder().string()) : Json();
  });
  if (!opening.own && !chosen.is_null())
    opening.own = Checkpoint::unchecked(chosen.get<std::string>());
  const Checkpoint* resumed = opening.origin().own;

  Data& data = opening.resolve({}, {kSplits.begin(), kSplits.end()});
  // Now, for the sake of its refusals, and again below, once all defaults are settled.
  if (resumed != nullptr) check_changes((*resumed)["config"], opening.experiment);
  check_configs_agree(world.all(), opening.experiment);
  if (!is_dry && world.all().from_first([&] { return has_kill_file(opening.experiment); }) == true)
    return 0;
  const Mesh mesh(world, opening.experiment["parallel"]);
  Assembly assembly(opening.experiment, data, opening.origin(), mesh);
  Training training(assembly, resumed);
  check_data_agrees(assembly);
  training.allocate();
  assembly.runners.start();
  if (is_dry) {
    if (!arguments.has("fresh") && world.is_leader()) opening.warn_if_unable_to_resume();
    return rehearse(training);
  }
  training.evaluator.try_out(training.progress.step);

  if (world.is_leader()) start.check_inputs_lie_outside(training.inputs);
  if (world.is_leader() && resumed != nullptr) {
    const std::vector<Change> changes = check_changes((*resumed)["config"], opening.experiment);
    start.check_owner(&changes);
    announce_resume(*resumed, opening.experiment, changes);
  } else if (world.is_leader()) {
    start.check_owner(nullptr);
  }
  // The run folder is touched only once every rank is ready.
  world.all().barrier();
  const Json owner = world.all().from_first([&] { return start.take_folder(); });
  const Trainer::Ending ending = Trainer(training, folder, owner).run(stop_after);
  if (ending == Trainer::Ending::kDone) return 0;
  const int64_t step = training.progress.step;
  note("stopped at step {}, saved in {}; {}", step, folder.checkpoint_path(step),
       start.how_to_resume());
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
