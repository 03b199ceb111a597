#include "host/train/progress.hpp"

#include "host/support/messages.hpp"

namespace trainhost {

Progress Progress::load(const Json& saved) {
  Progress progress{
      saved.at("step"),   saved.at("evaluated"),          saved.at("seconds"),
      saved.at("tokens"), saved.at("examples"),           saved.at("tokens_by_dataset"),
      saved.at("tally"),  saved.at("bad_steps_in_a_row"), saved.at("output_lengths")};
  for (const auto& [name, value] : saved.at("numbers").items()) {
    progress.numbers.emplace_back(name, value.is_null() ? NAN : value.get<double>());
  }
  progress.samples = saved.at("samples");
  progress.step_seconds = saved.at("step_seconds");
  progress.prunable_from = saved.value("prunable_from", int64_t{0});
  return progress;
}

Json Progress::save() const {
  Json named = Json::object();
  for (const auto& [name, value] : numbers) named[name] = value;
  return {{"step", step},
          {"evaluated", evaluated},
          {"seconds", seconds},
          {"step_seconds", step_seconds},
          {"tokens", tokens},
          {"examples", examples},
          {"tokens_by_dataset", tokens_by_dataset},
          {"tally", tally},
          {"bad_steps_in_a_row", bad_steps_in_a_row},
          {"numbers", named},
          {"samples", samples},
          {"output_lengths", output_lengths},
          {"prunable_from", prunable_from}};
}

void Progress::count(const std::string& what) {
  if (tally[what]++ == 0) warn("step {}: {} (further cases are counted)", step, what);
}

void Progress::add_step(const std::deque<Share>& shares, const StepResult& result, double rate) {
  ++step;
  bad_steps_in_a_row = result.not_finite.empty() ? 0 : bad_steps_in_a_row + 1;
  if (!result.not_finite.empty()) {
    warn("step {}: the loss or gradient of the task {} is not finite, so its update was skipped",
         step, fmt::join(result.not_finite, ", "));
    ++tally["update skipped as not finite"];
  }
  if (result.has_overflowed) ++tally["update skipped to lower the loss scale"];
  if (!result.loss) count("empty step, with no target to learn from");

  std::map<std::string, Mean> means;
  std::map<std::string, double> weights;
  samples.clear();
  for (const auto& [label, loss] : result.losses) means[label + "/loss"] = loss;
  for (const Share& share : shares) {
    const Task& task = *share.task;
    const std::string label = task.label(share.request.direction);
    tokens += share.pooled.tokens;
    examples += share.pooled.examples;
    weights[task.name()] = share.weight;
    for (const auto& [name, mean] : share.pooled.measures) {
      means[fmt::format("{}/{}", task.name(), name)] += mean;
      if (label != task.name()) means[fmt::format("{}/{}", label, name)] += mean;
    }
    for (const std::string& text : share.pooled.samples) {
      samples.emplace_back(fmt::format("train/{}/sample", label), text);
    }
    for (const std::string& what : share.pooled.tallies) {
      count(fmt::format("{}: {}", task.name(), what));
    }
    for (const auto& [dataset, read] : share.tokens_read) tokens_by_dataset[dataset] += read;
  }

  numbers.clear();
  if (result.loss) numbers.emplace_back("train/loss", *result.loss);
  numbers.emplace_back("train/lr", rate);
  if (result.gradient_norm) numbers.emplace_back("train/grad_norm", *result.gradient_norm);
  if (result.loss_scale) numbers.emplace_back("train/loss_scale", *result.loss_scale);
  numbers.emplace_back("train/tokens", tokens);
  numbers.emplace_back("train/examples", examples);
  for (const auto& [name, mean] : means) {
    if (mean.count > 0) numbers.emplace_back("train/" + name, mean.value());
  }
  for (const auto& [task, weight] : weights) {
    numbers.emplace_back(fmt::format("train/{}/weight", task), weight);
  }
  for (const auto& [dataset, read] : tokens_by_dataset) {
    numbers.emplace_back(fmt::format("data/{}/tokens", dataset), read);
  }
}

}  // namespace trainhost
