#include "host/cli/opening.hpp"

#include "host/checkpoint/run_folder.hpp"
#include "host/support/error.hpp"
#include "host/support/machine.hpp"

namespace trainhost {
namespace {

std::optional<Checkpoint> checkpoint_for(const Arguments& arguments, bool may_be_run) {
  const fs::path operand = arguments.operands[0];
  if (!fs::exists(operand))
    refuse("there is no {} at {}", may_be_run ? "run or config" : "config", operand);
  if (!fs::is_directory(operand)) {
    if (arguments.has("checkpoint"))
      refuse("--checkpoint needs a run folder, and {} is a config", operand);
    return std::nullopt;
  }
  if (!may_be_run)
    refuse("{} is a folder, not a config. A run's own is {}", operand, operand / "config.toml");
  return open_checkpoint(resolve_path(".", operand), arguments.text("checkpoint").value_or("last"));
}

Document document_for(const Arguments& arguments, const std::optional<Checkpoint>& own) {
  Document document =
      own ? Document::from_resolved((*own)["config"], own->folder() / Checkpoint::kManifest)
          : Document::load(arguments.operands[0]);
  document.set(arguments.all("set"));
  return document;
}

}  // namespace

Opening::Opening(const Arguments& arguments, bool may_be_run)
    : own(checkpoint_for(arguments, may_be_run)), experiment(document_for(arguments, own)) {
  const Section& run = experiment["run"];
  start_tensor_runtime(run["threads"] > 0 ? run.get<int>("threads") : allowed_cores(),
                       run["deterministic"]);
}

void Opening::resolve(const std::vector<std::string>& unneeded,
                      const std::vector<std::string>& splits) {
  const std::optional<fs::path> init_path = experiment.init();
  if (init_path && !own) {
    try {
      init = open_checkpoint(*init_path);
    } catch (const th::InputError& error) {
      experiment.document().refuse("model.init", fmt::format("cannot be read: {}", error.what()));
    }
  }
  // A run that began from model.init has kept all that it took from there.
  const std::optional<Checkpoint>& source = own ? own : init;
  experiment.resolve(init_path && source ? (*source)["config"] : Json(), unneeded);
  data.emplace(experiment, splits);
}

std::pair<const Task*, Direction> choose_task(const Assembly& assembly, const Arguments& arguments,
                                              const std::function<bool(const Task&)>& suited) {
  const auto name = arguments.text("task");
  const auto from = arguments.text("from");
  const auto to = arguments.text("to");
  std::vector<std::pair<const Task*, Direction>> matches;
  std::vector<std::string> offered;
  for (const Task& task : assembly.tasks) {
    if (!suited(task)) continue;
    for (Direction direction : task.directions()) {
      offered.push_back(direction.from.empty()
                            ? task.name()
                            : fmt::format("{} ({})", task.name(), direction.label()));
      // A task that goes between languages may be asked for any two that the model knows.
      const auto is_known = [&](const auto& language) {
        return language && assembly.predictor.find_language(*language) >= 0;
      };
      if (!direction.to.empty() && is_known(from) && is_known(to)) direction = {*from, *to};
      if (name.value_or(task.name()) == task.name() &&
          from.value_or(direction.from) == direction.from &&
          to.value_or(direction.to) == direction.to) {
        matches.emplace_back(&task, direction);
      }
    }
  }
  if (offered.empty()) refuse("this run has no task that can do that");
  if (matches.empty())
    refuse("no task fits --task, --from and --to. This run has: {}", fmt::join(offered, ", "));
  // Tasks that read real pairs come first: others only make them.
  std::ranges::stable_partition(
      matches, [](const auto& each) { return !each.first->has_flag(TH_TASK_SOURCES_ONLY); });
  if (std::ranges::any_of(matches,
                          [&](const auto& each) { return each.second != matches[0].second; })) {
    refuse("choose with --task, --from and --to. This run has: {}", fmt::join(offered, ", "));
  }
  return matches[0];
}

}  // namespace trainhost
