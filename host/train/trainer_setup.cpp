// What a trainer does before its first step.
#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "host/task/compatibility.hpp"
#include "host/task/round_trip.hpp"
#include "host/task/run_inputs.hpp"
#include "host/task/unread_columns.hpp"
#include "host/telemetry/watchdog.hpp"
#include "host/train/trainer.hpp"

namespace trainhost {

Trainer::Trainer(Experiment& experiment, Datasets& data, ModelContext& context,
                 const Checkpoint* resumed)
    : experiment_(experiment),
      config_(experiment.config()),
      context_(context),
      mesh_(context.mesh()),
      resumed_(resumed),
      inputs_(checked_inputs(experiment, context, resumed)),
      loggers_(experiment, mesh_),
      monitors_(experiment),
      optimizer_(experiment.section("optimizer"), context.predictor().parameters(), resumed),
      loader_(config_, data, context),
      evaluator_(experiment, data, context, "valid"),
      best_(config_.eval, evaluator_.scores()),
      loss_scaler_(context.predictor().parameters()),
      health_(config_, context.predictor()),
      throughput_(config_.train, mesh_.all.size()),
      recorder_(experiment, mesh_, state_),
      checkpoints_(config_),
      checkpointer_(mesh_, resumed) {
  checkpointer_.add("loggers", loggers_);
  checkpointer_.add("progress", state_);
  checkpointer_.add("best", best_);
  checkpointer_.add("loss_scale", loss_scaler_);
  checkpointer_.add("data", loader_);

  const Predictor& predictor = context.predictor();
  loader_.plan_run(resumed);
  if (const std::optional<int64_t> limit = micro_batch_tokens()) {
    experiment.section("train").record_default("micro_batch_tokens", *limit);
  }
  schedule_ = LrSchedule(experiment, context, optimizer_.plugin().table(), last_step(), resumed);

  check_combinations(context, config_.train);
  if (resumed == nullptr) {
    refuse_unread_columns(data, context.tasks());
    for (const Task& task : context.tasks()) check_round_trip(task, data, predictor.vocabulary());
  }
  Checkpoint::check_fit({{"config", experiment.to_json()}, {"inputs", inputs_}});
  Watchdog::check(config_.health);
  if (state_.step < last_step()) loader_.prefetch(state_.step + 1);
  memory_ = MemoryEstimate(config_.train, predictor, optimizer_.state_size(),
                           loader_.largest_micro_batch());
  memory_.warn_if_above_available();
}

void Trainer::allocate() {
  memory_.refuse_if_far_too_large(experiment_);
  context_.load_weights(true);
  Parameters& parameters = context_.predictor().parameters();
  gradients_ = std::make_unique<Gradients>(parameters);
  pipeline_ = std::make_unique<PipelineSchedule>(config_, context_.predictor(), *gradients_);

  // The state of these two is tensors, so it can be loaded only now.
  optimizer_.allocate();
  checkpointer_.add("updates", optimizer_);
  if (config_.train.average > 0) {
    average_ = std::make_unique<WeightAverage>(parameters, config_.train.average);
    checkpointer_.add("average", *average_);
  }
}

NamedTexts Trainer::facts() const {
  const Predictor& predictor = context_.predictor();
  const int64_t count = predictor.parameters().count();
  const int64_t trainable = predictor.parameters().count(true);

  std::vector<std::string> tasks;
  for (const Task& task : context_.tasks()) {
    std::vector<std::string> labels;
    for (const Direction& direction : task.directions()) labels.push_back(direction.label());
    tasks.push_back(labels[0].empty()
                        ? task.name()
                        : fmt::format("{} ({})", task.name(), fmt::join(labels, ", ")));
  }
  return {
      {"model", fmt::format("{}, context {}", predictor.model().plugin().section().library().name(),
                            predictor.model().info().context)},
      {"parameters",
       with_commas(count) +
           (trainable < count ? fmt::format(" ({} trainable)", with_commas(trainable)) : "")},
      {"vocabulary", fmt::format("{} ({})", with_commas(predictor.vocabulary().size()),
                                 predictor.vocabulary().plugin().section().library().name())},
      {"tasks", fmt::to_string(fmt::join(tasks, ", "))},
      {"batch", loader_.description()},
      {"learning rate", schedule_.description()},
      {"steps", with_commas(loader_.last_step())},
      {"device",
       fmt::format(
           "{}, {} thread{}{}", device_name(), thread_count(), thread_count() == 1 ? "" : "s",
           mesh_.all.size() == 1
               ? ""
               : fmt::format(", on each of {} ranks: {}", mesh_.all.size(), mesh_.description()))},
      {"memory", memory_.description()},
  };
}

}  // namespace trainhost
