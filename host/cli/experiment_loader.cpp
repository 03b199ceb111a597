#include "host/cli/experiment_loader.hpp"

#include "host/checkpoint/run_folder.hpp"
#include "host/cli/published_config.hpp"
#include "host/cli/stored_config.hpp"
#include "host/config/changes.hpp"
#include "host/config/migration.hpp"
#include "host/parallel/supervisor.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/task/run_inputs.hpp"

namespace trainhost {
namespace {

std::optional<Checkpoint> checkpoint_for(const Arguments& arguments, bool may_be_run) {
  const fs::path operand = arguments.operands[0];
  const bool is_published = names_published_model(operand);
  if (is_published && !may_be_run)
    refuse("{} is a model, not a config. Name it in a config's model.init.", operand);
  if (!is_published && !fs::exists(operand)) {
    refuse("there is no {} at {}{}", may_be_run ? "run or config" : "config", operand,
           may_be_run ? ". A model on the Hub is written hf:ORG/NAME." : "");
  }
  if (is_published || !fs::is_directory(operand)) {
    if (arguments.has("checkpoint")) {
      refuse("--checkpoint needs a run folder, and {} is a {}", operand,
             is_published ? "model" : "config");
    }
    return std::nullopt;
  }
  if (!may_be_run) {
    refuse("{} is a folder, not a config. A run's own is {}", operand, operand / "config.toml");
  }
  return open_checkpoint(resolve_path(".", operand), arguments.text("checkpoint").value_or("last"));
}

Document document_for(const Arguments& arguments, const std::optional<Checkpoint>& own) {
  const std::string& operand = arguments.operands[0];
  const auto without_run = [&] {
    return names_published_model(operand) ? config_starting_from(operand)
                                          : config_in(fs::path(operand));
  };
  Document document = own ? config_in(*own) : without_run();
  document.set(arguments.all("set"));
  if (arguments.has(kTrustFlag.name)) document.trust_run();
  return document;
}

}  // namespace

ExperimentLoader::ExperimentLoader(const Arguments& arguments, bool may_be_run, LaunchInfo launch)
    : checkpoint_(checkpoint_for(arguments, may_be_run)),
      experiment_(document_for(arguments, checkpoint_)),
      launch_(std::move(launch)),
      is_published_(names_published_model(arguments.operands[0])) {
  const RunConfig& run = config().run;
  start_tensor_runtime(run.threads > 0 ? run.threads : cores_for_one_of(launch_.local_size),
                       run.deterministic);
  if (!is_published_) return;
  Document document = experiment_.document();
  add_usual_task(document, init_.emplace(experiment_.init().value_or(""), experiment_), arguments);
  experiment_ = Experiment(std::move(document));
}

Datasets& ExperimentLoader::resolve(const std::vector<std::string>& unneeded,
                                    const std::vector<std::string>& splits) {
  const std::optional<std::string> init_path = experiment_.init();
  if (init_path && !checkpoint_ && !init_) {
    try {
      init_.emplace(*init_path, experiment_);
    } catch (const th::InputError& error) {
      experiment_.document().refuse("model.init", fmt::format("cannot be read: {}", error.what()));
    }
  }
  // A run that began from model.init has kept all that it took from there.
  const Json kept = checkpoint_ && init_path ? (*checkpoint_)["config"] : Json();
  if (checkpoint_) {
    experiment_.keep(
        options_kept_by((*checkpoint_)["config"], checkpoint_->find("lineage").is_null()));
  }
  experiment_.resolve(init_ ? init_->tables() : kept, unneeded);
  try {
    // --nproc and torchrun show each rank all the GPUs; other launchers may show it only its own.
    const int sharing = launch_.launcher_serves ? launch_.local_size : 1;
    choose_device(name_of(config().run.device), launch_.local_rank, sharing, config().train.tf32);
  } catch (const th::InputError& error) {
    config().run.refuse("device", fmt::format("cannot be had: {}", error.what()));
  }
  return data_.emplace(experiment_, splits);
}

Datasets& ExperimentLoader::resolve_for_inference() {
  if (!checkpoint_ && !experiment_.init()) {
    refuse("{} is a config. Name its run folder, {}", experiment_.document().file(),
           config().run.dir);
  }
  if (!checkpoint_ && !is_published_) {
    note("using model.init. To use what {} trained, name its run folder, {}",
         experiment_.document().file(), config().run.dir);
  }
  is_inference_only_ = true;
  return resolve({"optimizer", "logger", "monitor", "metric", "reward"}, {});
}

void ExperimentLoader::warn_if_unable_to_resume() const {
  try {
    const RunFolder folder(config().run.dir);
    if (!folder.holds_a_run()) {
      folder.check_vacant(experiment_.document().file());
    } else if (const auto newest = folder.newest()) {
      check_changes((*newest)["config"], experiment_);
      check_same_init(experiment_, *newest);
    }
  } catch (const th::InputError& error) {
    warn("the run in {} would not resume: {}", config().run.dir, error.what());
  }
}

int on_each_rank(const Arguments& arguments, const std::function<int(World&)>& body) {
  const int64_t count = arguments.integer("nproc", 1, 4096).value_or(1);
  const LaunchInfo launch = LaunchInfo::from_environment();
  if (count == 1 || launch.supervisor) return World::run(body);
  if (launch.size > 1) refuse("--nproc starts ranks itself, but a launcher has done so already");
  return supervise(static_cast<int>(count));
}

TaskChoice choose_task(const ModelContext& context, const Arguments& arguments, Ties ties,
                       const std::function<bool(const Task&)>& suited) {
  const auto name = arguments.text("task");
  const auto from = arguments.text("from");
  const auto to = arguments.text("to");
  const auto knows = [&](const std::string& language) {
    return context.predictor().find_language(language) >= 0;
  };
  std::vector<TaskChoice> matches;
  std::vector<std::string> offered;
  for (const Task& task : context.tasks()) {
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
  const auto differs = [&](const TaskChoice& each) {
    return each.direction != matches[0].direction ||
           (ties == Ties::kRefuse && each.task != matches[0].task);
  };
  if (std::ranges::any_of(matches, differs)) {
    refuse("choose with --task, --from and --to. This run has: {}", fmt::join(offered, ", "));
  }
  return matches[0];
}

}  // namespace trainhost
