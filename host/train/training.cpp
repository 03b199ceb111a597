#include "host/train/training.hpp"

#include "host/health/memory.hpp"
#include "host/health/watchdog.hpp"
#include "host/support/error.hpp"
#include "host/support/phase.hpp"
#include "host/support/text.hpp"
#include "host/train/combinations.hpp"
#include "host/train/inputs.hpp"
#include "host/train/round_trip.hpp"
#include "host/train/unread_columns.hpp"

namespace trainhost {

Training::Training(Assembly& assembly, const Checkpoint* resumed)
    : assembly(assembly),
      resumed(resumed),
      inputs(checked_inputs(assembly, resumed)),
      loggers(assembly.experiment, assembly.mesh, resumed),
      monitors(assembly.experiment),
      optimizer(assembly.experiment["optimizer"], assembly.predictor.parameters, resumed),
      planner(assembly, resumed),
      evaluator(assembly, "valid"),
      schedule(settle_schedule(assembly, optimizer.plugin().table(), planner.last_step(), resumed)),
      progress(resumed == nullptr ? Progress{} : Progress::load((*resumed)["progress"])),
      bests(assembly.experiment["eval"], evaluator.scores(),
            resumed == nullptr ? Json() : (*resumed)["best"]),
      loss_scale(
          std::ranges::count(assembly.predictor.parameters.all(), TH_F16, &Parameter::dtype) > 0,
          resumed == nullptr ? Json() : (*resumed)["loss_scale"]),
      inspector(assembly),
      writer(assembly.mesh) {
  check_combinations(assembly);
  if (resumed == nullptr) {
    refuse_unread_columns(assembly.data, assembly.tasks);
    for (const Task& task : assembly.tasks) {
      check_round_trip(task, assembly.data, assembly.predictor.vocabulary);
    }
  }
  Checkpoint::check_fit({{"config", assembly.experiment.to_json()}, {"inputs", inputs}});
  Watchdog::check(assembly.experiment["health"]);
  if (progress.step < planner.last_step()) planner.look_ahead_to(progress.step + 1);
  const MemoryEstimate memory(*this);
  memory.warn_if_above_available();
  memory_needed = memory.description();
}

void Training::allocate() {
  MemoryEstimate(*this).refuse_if_far_too_large(assembly.experiment);
  assembly.load_weights(true);
  stepper = std::make_unique<Stepper>(assembly, planner, optimizer, loss_scale, inspector);
  optimizer.allocate(resumed);
  const double decay = assembly.experiment["train"]["average"];
  if (decay > 0) average.emplace(assembly.predictor.parameters, decay, resumed);
}

StepResult Training::step(Outputs* outputs) {
  const Phase phase(Phase::kStep);
  const int64_t step = progress.step + 1;
  const double rate = schedule.rate_at(step);
  std::deque<Share> shares = [&] {
    const Phase waiting(Phase::kData);
    return planner.take(step);
  }();
  inspector.begin_step(step);
  StepResult result = stepper->run(shares, rate);
  if (average && result.loss) average->update(step);
  for (const Share& share : shares) {
    if (outputs != nullptr) outputs->append(share.task->name(), share.pooled.kept);
  }
  progress.add_step(shares, result, rate);
  std::ranges::copy(inspector.norms(), std::back_inserter(progress.numbers));
  return result;
}

Evaluator::Report Training::evaluate(const fs::path& hypotheses) {
  const Phase phase(Phase::kEvaluation);
  if (!average) return evaluator.run(progress.step, hypotheses);
  Evaluator::Report report;
  average->use_for([&] { report = evaluator.run(progress.step, hypotheses); });
  return report;
}

void Training::save(const fs::path& checkpoint_folder, std::function<void()> once_whole) {
  const Predictor& predictor = assembly.predictor;
  const Mesh& mesh = assembly.mesh;
  const auto fill = [&](Draft& files) -> Json {
    const bool leader_has_model =
        mesh.zero < 3 && mesh.tensor.size() == 1 && mesh.pipeline.size() == 1;
    files.add_tensors(Checkpoint::kModel, predictor.parameters.shards(), leader_has_model);
    files.add_tensors(Checkpoint::kOptimizer, optimizer.slots(), false);
    if (average) files.add_tensors(Checkpoint::kAverage, average->shards(), leader_has_model);
    if (!mesh.all.is_first()) return {};

    const fs::path& draft = files.folder();
    loggers.save_into(draft);
    File::create(draft / Checkpoint::kTokenizer).write(predictor.vocabulary.state());
    File::create(draft / Checkpoint::kVocabulary)
        .write(json_text(predictor.vocabulary.spellings()));
    predictor.model.plugin().save_into(draft);
    optimizer.plugin().save_into(draft);
    for (const Task& task : assembly.tasks) task.plugin().save_into(draft);
    return {{"step", progress.step},
            {"config", assembly.experiment.to_json()},
            {"inputs", inputs},
            {"libraries", library_hashes(assembly.experiment)},
            {"languages", predictor.languages},
            {"added_tokens", predictor.vocabulary.added()},
            {"lineage", predictor.lineage.save()},
            {"warm_start", assembly.warm_start_state()},
            {"progress", progress.save()},
            {"best", bests.save()},
            {"updates", optimizer.update_counts()},
            {"loss_scale", loss_scale.save()},
            {"data", planner.save()}};
  };
  writer.write(checkpoint_folder, fill, std::move(once_whole));
}

Texts Training::facts() const {
  const Predictor& predictor = assembly.predictor;
  const int64_t count = predictor.parameters.count();
  const int64_t trainable = predictor.parameters.count(true);
  const Mesh& mesh = assembly.mesh;

  std::vector<std::string> tasks;
  for (const Task& task : assembly.tasks) {
    std::vector<std::string> labels;
    for (const Direction& direction : task.directions()) labels.push_back(direction.label());
    tasks.push_back(labels[0].empty()
                        ? task.name()
                        : fmt::format("{} ({})", task.name(), fmt::join(labels, ", ")));
  }
  return {
      {"model", fmt::format("{}, context {}", predictor.model.plugin().section().library().name(),
                            predictor.model.info().context)},
      {"parameters",
       with_commas(count) +
           (trainable < count ? fmt::format(" ({} trainable)", with_commas(trainable)) : "")},
      {"vocabulary", fmt::format("{} ({})", with_commas(predictor.vocabulary.size()),
                                 assembly.experiment["tokenizer"].library().name())},
      {"tasks", fmt::to_string(fmt::join(tasks, ", "))},
      {"batch", planner.description()},
      {"learning rate", schedule.description()},
      {"steps", with_commas(planner.last_step())},
      {"device",
       fmt::format(
           "{}, {} thread{}{}", device_name(), thread_count(), thread_count() == 1 ? "" : "s",
           mesh.all.size() == 1
               ? ""
               : fmt::format(", on each of {} ranks: {}", mesh.all.size(), mesh.description()))},
      {"memory", memory_needed},
  };
}

}  // namespace trainhost
