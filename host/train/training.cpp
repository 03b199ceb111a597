#include "host/train/training.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

// Returns `now`, after refusing it if a file has other contents than when the run began.
Json checked_inputs(Json now, const Checkpoint* resumed, const Document& document) {
  if (resumed == nullptr) return now;
  const auto is_same = [](const Json& one, const Json& other) {
    return one.at("hash") == other.at("hash") &&
           member(one, "language") == member(other, "language");
  };
  for (const auto& [key, before] : (*resumed)["inputs"].items()) {
    // A tokenizer's own files are no longer needed: the checkpoint holds it.
    if (!now.contains(key)) now[key] = before;
    const Json& files = now[key];
    const auto [old_file, new_file] =
        std::mismatch(before.begin(), before.end(), files.begin(), files.end(), is_same);
    if (old_file == before.end() && new_file == files.end()) continue;
    const std::string change =
        new_file == files.end()
            ? fmt::format("{} is missing", old_file->at("path").get<std::string>())
            : fmt::format("{} is new or has changed", new_file->at("path").get<std::string>());
    document.refuse(
        key,
        fmt::format("is not what this run began with: {}. Restore it, or start over with --fresh "
                    "or another run.dir.",
                    change));
  }
  return now;
}

}  // namespace

Training::Training(Assembly& assembly, const Checkpoint* resumed)
    : assembly(assembly),
      resumed(resumed),
      inputs(checked_inputs(assembly.inputs(), resumed, assembly.experiment.document())),
      loggers(assembly.experiment, resumed),
      optimizer(assembly.experiment["optimizer"], assembly.predictor.parameters, resumed),
      planner(assembly, resumed),
      evaluator(assembly, "valid"),
      schedule(settle_schedule(assembly.experiment, planner.last_step(), resumed)),
      progress(resumed == nullptr ? Progress{} : Progress::load((*resumed)["progress"])),
      bests(assembly.experiment["eval"], evaluator.scores(),
            resumed == nullptr ? Json() : (*resumed)["best"]) {
  if (progress.step < planner.last_step()) planner.look_ahead_to(progress.step + 1);
}

void Training::allocate() {
  assembly.load_weights(true);
  optimizer.allocate(resumed);
  const double decay = assembly.experiment["train"]["average"];
  if (decay > 0) average.emplace(assembly.predictor.parameters, decay, resumed);
}

void Training::save(const fs::path& checkpoint_folder) const {
  const Predictor& predictor = assembly.predictor;
  Checkpoint::write(checkpoint_folder, [&](const fs::path& draft) -> Json {
    loggers.save_into(draft);
    write_safetensors(draft / Checkpoint::kModel,
                      predictor.parameters.named(predictor.parameters.values()));
    write_safetensors(draft / Checkpoint::kOptimizer, optimizer.slots());
    if (average) write_safetensors(draft / Checkpoint::kAverage, average->named());
    File::create(draft / Checkpoint::kTokenizer).write(predictor.vocabulary.state());
    File::create(draft / Checkpoint::kVocabulary)
        .write(json_text(predictor.vocabulary.spellings()));
    predictor.model.plugin().save_into(draft);
    optimizer.plugin().save_into(draft);
    for (const Task& task : assembly.tasks) task.plugin().save_into(draft);
    return {{"step", progress.step},
            {"config", assembly.experiment.to_json()},
            {"inputs", inputs},
            {"languages", predictor.languages},
            {"added_tokens", predictor.vocabulary.added()},
            {"progress", progress.save()},
            {"best", bests.save()},
            {"updates", optimizer.update_counts()},
            {"data", planner.save()}};
  });
}

Texts Training::facts() const {
  const Predictor& predictor = assembly.predictor;
  const int64_t count = predictor.parameters.count();
  const int64_t trainable = predictor.parameters.count(true);
  const int64_t copies = assembly.experiment["train"]["average"] > 0 ? 2 : 1;
  const auto bytes = [](int64_t floats) {
    return as_bytes(static_cast<double>(floats) * sizeof(float));
  };
  const int64_t state = copies * count + trainable + optimizer.state_size();
  const int64_t activations = planner.largest_pass() * predictor.model.info().activations_per_token;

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
      {"steps", with_commas(planner.last_step())},
      {"device", fmt::format("cpu, {} thread{}", thread_count(), thread_count() == 1 ? "" : "s")},
      {"memory",
       fmt::format(
           "about {} of tensors: {} of weights, gradients and optimizer state, {} of activations",
           bytes(state + activations), bytes(state), bytes(activations))},
  };
}

}  // namespace trainhost
