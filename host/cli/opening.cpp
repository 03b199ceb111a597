#include "host/cli/opening.hpp"

#include "host/checkpoint/run_folder.hpp"
#include "host/cli/stored_config.hpp"
#include "host/config/changes.hpp"
#include "host/config/migration.hpp"
#include "host/parallel/supervisor.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/train/inputs.hpp"

namespace trainhost {
namespace {

std::optional<Checkpoint> checkpoint_for(const Arguments& arguments, bool may_be_run) {
  const fs::path operand = arguments.operands[0];
  if (!fs::exists(operand)) {
    refuse("there is no {} at {}", may_be_run ? "run or config" : "config", operand);
  }
  if (!fs::is_directory(operand)) {
    if (arguments.has("checkpoint")) {
      refuse("--checkpoint needs a run folder, and {} is a config", operand);
    }
    return std::nullopt;
  }
  if (!may_be_run) {
    refuse("{} is a folder, not a config. A run's own is {}", operand, operand / "config.toml");
  }
  return open_checkpoint(resolve_path(".", operand), arguments.text("checkpoint").value_or("last"));
}

Document document_for(const Arguments& arguments, const std::optional<Checkpoint>& own) {
  Document document = own ? config_in(*own) : config_in(fs::path(arguments.operands[0]));
  document.set(arguments.all("set"));
  if (arguments.has(kTrustFlag.name)) document.trust_run();
  return document;
}

}  // namespace

Opening::Opening(const Arguments& arguments, bool may_be_run, Placement placement)
    : own(checkpoint_for(arguments, may_be_run)),
      experiment(document_for(arguments, own)),
      placement_(std::move(placement)) {
  const Section& run = experiment["run"];
  start_tensor_runtime(
      run["threads"] > 0 ? run.get<int>("threads") : cores_for_one_of(placement_.local_size),
      run["deterministic"]);
}

Data& Opening::resolve(const std::vector<std::string>& unneeded,
                       const std::vector<std::string>& splits) {
  const std::optional<std::string> init_path = experiment.init();
  if (init_path && !own) {
    try {
      init.emplace(*init_path, experiment);
    } catch (const th::InputError& error) {
      experiment.document().refuse("model.init", fmt::format("cannot be read: {}", error.what()));
    }
  }
  // A run that began from model.init has kept all that it took from there.
  const Json kept = own && init_path ? (*own)["config"] : Json();
  if (own) experiment.keep(options_kept_by((*own)["config"], own->find("lineage").is_null()));
  experiment.resolve(init ? init->tables() : kept, unneeded);
  try {
    // Ours and torchrun show each rank all the GPUs; other launchers may show it only its own.
    const int sharing = placement_.launcher_serves ? placement_.local_size : 1;
    choose_device(experiment["run"]["device"], placement_.local_rank, sharing,
                  experiment["train"]["tf32"]);
  } catch (const th::InputError& error) {
    experiment["run"].refuse("device", fmt::format("cannot be had: {}", error.what()));
  }
  return data_.emplace(experiment, splits);
}

Data& Opening::resolve_for_use() {
  if (!own && !experiment.init()) {
    refuse("{} is a config. Name its run folder, {}", experiment.document().file(),
           experiment.run_folder());
  }
  if (!own) {
    note("using model.init. To use what {} trained, name its run folder, {}",
         experiment.document().file(), experiment.run_folder());
  }
  is_only_used_ = true;
  return resolve({"optimizer", "logger", "monitor", "metric"}, {});
}

void Opening::warn_if_unable_to_resume() const {
  try {
    const RunFolder folder(experiment.run_folder());
    if (!folder.holds_a_run()) {
      folder.check_vacant(experiment.document().file());
    } else if (const auto newest = folder.newest()) {
      check_changes((*newest)["config"], experiment);
      check_same_init(experiment, *newest);
    }
  } catch (const th::InputError& error) {
    warn("the run in {} would not resume: {}", experiment.run_folder(), error.what());
  }
}

int on_each_rank(const Arguments& arguments, const std::function<int(World&)>& body) {
  const int64_t count = arguments.integer("nproc", 1, 4096).value_or(1);
  const Placement placement = Placement::from_environment();
  if (count == 1 || placement.supervisor) return World::run(body);
  if (placement.size > 1) refuse("--nproc starts ranks itself, but a launcher has done so already");
  return supervise(static_cast<int>(count));
}

Choice choose_task(const Assembly& assembly, const Arguments& arguments, Ties ties,
                   const std::function<bool(const Task&)>& suited) {
  const auto name = arguments.text("task");
  const auto from = arguments.text("from");
  const auto to = arguments.text("to");
  const auto knows = [&](const std::string& language) {
    return assembly.predictor.find_language(language) >= 0;
  };
  std::vector<Choice> matches;
  std::vector<std::string> offered;
  for (const Task& task : assembly.tasks) {
    if (!suited(task)) continue;
    for (Direction direction : task.directions()) {
      offered.push_back(direction.from.empty()
                            ? task.name()
                            : fmt::format("{} ({})", task.name(), direction.label()));
      // A task that goes between languages may be asked for any two that the model knows.
      if (!direction.to.empty() && from && to && knows(*from) && knows(*to)) {
        direction = {*from, *to};
      }
      if (name.value_or(task.name()) == task.name() &&
          from.value_or(direction.from) == direction.from &&
          to.value_or(direction.to) == direction.to) {
        matches.emplace_back(&task, direction);
      }
    }
  }
  if (offered.empty()) refuse("this run has no task that can do that");
  if (matches.empty()) {
    refuse("no task fits --task, --from and --to. This run has: {}", fmt::join(offered, ", "));
  }
  // Tasks that read real pairs come first: others only make them.
  std::ranges::stable_partition(
      matches, [](const auto& each) { return !each.task->has_flag(TH_TASK_SOURCES_ONLY); });
  const auto differs = [&](const Choice& each) {
    return each.direction != matches[0].direction ||
           (ties == Ties::kRefuse && each.task != matches[0].task);
  };
  if (std::ranges::any_of(matches, differs)) {
    refuse("choose with --task, --from and --to. This run has: {}", fmt::join(offered, ", "));
  }
  return matches[0];
}

}  // namespace trainhost
