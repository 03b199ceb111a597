// trainhost run
#include <unistd.h>

#include "host/cli/opening.hpp"
#include "host/config/changes.hpp"
#include "host/health/memory.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/train/combinations.hpp"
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

int run(const Arguments& arguments, World& world) {
  const std::optional<int64_t> stop_after = arguments.integer("stop-after", 0, INT64_MAX);
  const bool is_dry = arguments.has("dry-run");
  const bool is_fresh = arguments.has("fresh") && !is_requeued() && !is_dry;
  Opening opening(arguments, false, world.placement());

  RunFolder folder(opening.experiment.run_folder());
  const bool has_run = world.is_leader() && !is_dry && folder.holds_a_run();
  const Json chosen = world.all().from_first([&] {
    if (has_run) folder.lock();
    if (has_run && is_fresh) check_can_vacate(folder, arguments.operands[0]);
    opening.own = checkpoint_to_resume(arguments, folder, has_run && !is_fresh);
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

  if (resumed != nullptr) {
    note("resuming from {}", resumed->folder());
    for (const std::string& change : check_changes((*resumed)["config"], opening.experiment)) {
      note("changed {}", change);
    }
  }
  // The run folder is touched only once every rank is ready.
  world.all().barrier();
  world.all().from_first([&] {
    if (has_run && is_fresh) note("moved the old run to {}", folder.vacate());
    folder.lock();
    if (!has_run && folder.holds_a_run()) {
      refuse("another trainhost has just used the run folder {}", folder.path());
    }
    return Json();
  });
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
          kNprocFlag,
          {"stop-after", "STEP", "Save and exit after this step; the schedule is unchanged"},
          {"resume-from", "CHECKPOINT", "Go on from this folder, or this run's 'best' or a step"},
          {"dry-run", nullptr, "Try a step, an evaluation, a save and a load, and keep nothing"},
          {"fresh", nullptr,
           "Move the old run aside and start over, unless Slurm requeued the job"},
      },
      [](const Arguments& arguments) {
        exit_on_signals();
        return on_each_rank(arguments, [&](World& world) {
          return with_advice_on_memory([&] { return run(arguments, world); });
        });
      }};
}

}  // namespace trainhost
