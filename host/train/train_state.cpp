#include "host/train/train_state.hpp"

#include "host/support/messages.hpp"

namespace trainhost {

void TrainState::advance(const StepBatch& batch, const StepMetrics& result) {
  ++step;
  tokens += result.tokens;
  examples += result.examples;
  nonfinite_steps_in_a_row = result.nonfinite_tasks.empty() ? 0 : nonfinite_steps_in_a_row + 1;
  if (last_step_nonfinite()) {
    warn("step {}: the loss or gradient of the task {} is not finite, so its update was skipped",
         step, fmt::join(result.nonfinite_tasks, ", "));
    ++counters["update skipped as not finite"];
  }
  if (result.has_overflowed) ++counters["update skipped to lower the loss scale"];
  if (!result.has_loss()) count("empty step, with no target to learn from");

  samples.clear();
  for (const TaskBatch& each : batch) {
    for (const std::string& text : each.stats.samples) {
      samples.emplace_back(fmt::format("train/{}/sample", each.label()), text);
    }
    for (const std::string& text : each.stats.rejected) {
      samples.emplace_back(fmt::format("train/{}/rejected", each.label()), text);
    }
    for (const std::string& what : each.stats.events) {
      count(fmt::format("{}: {}", each.task->name(), what));
    }
    for (const auto& [dataset, read] : each.tokens_read) tokens_by_dataset[dataset] += read;
  }
  collect_metrics(batch, result);
}

void TrainState::count(const std::string& what) {
  if (counters[what]++ == 0) warn("step {}: {} (further cases are counted)", step, what);
}

void TrainState::collect_metrics(const StepBatch& batch, const StepMetrics& result) {
  std::map<std::string, Mean> means;
  std::map<std::string, double> weights;
  Counters rollout_counts;
  for (const auto& [label, loss] : result.losses) means[label + "/loss"] = loss;
  for (const TaskBatch& each : batch) {
    const std::string& task = each.task->name();
    weights[task] = each.weight;
    for (const auto& [name, count] : each.stats.rollout_counts) {
      rollout_counts[fmt::format("train/{}/{}", task, name)] += count;
    }
    for (const auto& [name, mean] : each.stats.measures) {
      means[fmt::format("{}/{}", task, name)] += mean;
      if (each.label() != task) means[fmt::format("{}/{}", each.label(), name)] += mean;
    }
  }

  metrics.clear();
  if (result.has_loss()) metrics.emplace_back("train/loss", result.loss());
  metrics.emplace_back("train/lr", result.learning_rate);
  if (result.gradient_norm) metrics.emplace_back("train/grad_norm", *result.gradient_norm);
  if (result.loss_scale) metrics.emplace_back("train/loss_scale", *result.loss_scale);
  metrics.emplace_back("train/tokens", tokens);
  metrics.emplace_back("train/examples", examples);
  for (const auto& [name, mean] : means) {
    if (mean.count > 0) metrics.emplace_back("train/" + name, mean.value());
  }
  metrics.insert(metrics.end(), rollout_counts.begin(), rollout_counts.end());
  for (const auto& [task, weight] : weights) {
    metrics.emplace_back(fmt::format("train/{}/weight", task), weight);
  }
  for (const auto& [dataset, read] : tokens_by_dataset) {
    metrics.emplace_back(fmt::format("data/{}/tokens", dataset), read);
  }
  std::ranges::copy(result.layer_norms, std::back_inserter(metrics));
}

Json TrainState::save(CheckpointDraft& /*draft*/) const {
  Json by_name = Json::object();
  for (const auto& [name, value] : metrics) by_name[name] = value;
  return {{"step", step},
          {"evaluated", evaluated_step},
          {"seconds", seconds},
          {"step_seconds", step_seconds},
          {"tokens", tokens},
          {"examples", examples},
          {"tokens_by_dataset", tokens_by_dataset},
          {"tally", counters},
          {"bad_steps_in_a_row", nonfinite_steps_in_a_row},
          {"numbers", by_name},
          {"samples", samples},
          {"output_lengths", output_lengths},
          {"prunable_from", prunable_from}};
}

void TrainState::load(const Json& entry, const Checkpoint& /*checkpoint*/) {
  entry.at("step").get_to(step);
  entry.at("evaluated").get_to(evaluated_step);
  entry.at("seconds").get_to(seconds);
  entry.at("step_seconds").get_to(step_seconds);
  entry.at("tokens").get_to(tokens);
  entry.at("examples").get_to(examples);
  entry.at("tokens_by_dataset").get_to(tokens_by_dataset);
  entry.at("tally").get_to(counters);
  entry.at("bad_steps_in_a_row").get_to(nonfinite_steps_in_a_row);
  for (const auto& [name, value] : entry.at("numbers").items()) {
    metrics.emplace_back(name, value.is_null() ? NAN : value.get<double>());
  }
  entry.at("samples").get_to(samples);
  entry.at("output_lengths").get_to(output_lengths);
  prunable_from = entry.value("prunable_from", int64_t{0});
}

}  // namespace trainhost
