#include "host/train/step.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

// A failure in backward comes from code that ran forward earlier, so name all whose it may be.
void run_backward(const th::Tensor& loss, const Task& task, const Model& model) {
  try {
    th::check(th::guard([&] { backward(loss); }));
  } catch (const th::Error& error) {
    if (std::string_view(error.what()).find("failed in backward") != std::string_view::npos) throw;
    fail("the {} or the {} failed in backward: {}", model.plugin().title(), task.plugin().title(),
         error.what());
  }
}

}  // namespace

Stepper::Stepper(Assembly& assembly, const Planner& planner, Optimizer& optimizer)
    : assembly_(assembly),
      planner_(planner),
      optimizer_(optimizer),
      clip_norm_(assembly.experiment["train"]["clip_norm"]),
      is_joint_(assembly.experiment["train"]["update"] == "joint") {}

StepResult Stepper::run(std::deque<Share>& shares, double rate) {
  StepResult result;
  std::vector<Share*> together;
  for (Share& share : shares) {
    together.push_back(&share);
    if (!is_joint_ || &share == &shares.back()) update(std::exchange(together, {}), rate, result);
  }
  for (const Task& task : assembly_.tasks) {
    std::vector<std::string> changes;
    double weight = 0;
    for (const Share& share : shares) {
      if (share.task != &task) continue;
      weight = share.weight;
      changes.insert(changes.end(), share.answers.changes.begin(), share.answers.changes.end());
    }
    if (weight > 0) task.commit(changes);
    if (const auto loss = result.losses.find(task.name()); loss != result.losses.end()) {
      result.loss = result.loss.value_or(0) + weight * loss->second.value();
    }
  }
  return result;
}

void Stepper::update(const std::vector<Share*>& shares, double rate, StepResult& result) {
  // A task's loss is its sum over its count, so the whole count is needed before any backward pass.
  std::map<const Task*, double> counts;
  for (Share* share : shares) {
    planner_.prepare(*share);
    counts[share->task] += share->count;
    result.examples += std::ssize(share->answers.examples);
    for (const Example& example : share->answers.examples) result.tokens += example.token_count();
  }
  std::vector<std::string> trained;
  std::vector<std::string> not_finite;
  for (const Share* share : shares) {
    if (share->count == 0) continue;
    const Task& task = *share->task;
    const std::string label = task.label(share->request.direction);
    const Mean loss{add_gradients(*share, share->weight / counts[&task]), share->count};
    result.losses[task.name()] += loss;
    if (label != task.name()) result.losses[label] += loss;
    (std::isfinite(loss.sum) ? trained : not_finite).push_back(label);
  }
  if (trained.empty() && not_finite.empty()) return;

  Parameters& parameters = assembly_.predictor.parameters;
  const double norm = parameters.gradient_norm();
  // With one update for each task, the log gets the largest.
  if (!result.gradient_norm || !(norm <= *result.gradient_norm)) result.gradient_norm = norm;
  if (not_finite.empty() && !std::isfinite(norm)) not_finite = trained;
  if (not_finite.empty()) {
    optimizer_.step(rate, clip_norm_ > 0 ? std::min(1.0, clip_norm_ / (norm + 1e-6)) : 1.0);
  }
  result.not_finite.insert(result.not_finite.end(), not_finite.begin(), not_finite.end());
  parameters.clear_gradients();
}

// Adds the gradient of `scale` times the share's summed loss, and returns that sum.
double Stepper::add_gradients(const Share& share, double scale) const {
  const Task& task = *share.task;
  const Model& model = assembly_.predictor.model;
  double sum = 0;
  for (const Batch& batch : share.batches) {
    if (!task.has_own_loss() && batch.labels().size() == 0) continue;
    const Forward forward(model, batch);
    const th::Tensor loss = task.has_own_loss() ? task.loss(forward).call("mul.Scalar", scale)
                                                : forward.loss(task.info().label_smoothing, scale);
    if (!is_differentiable(loss)) {
      fail("the loss of the {} depends on no trainable parameter of the {}", task.plugin().title(),
           model.plugin().title());
    }
    run_backward(loss, task, model);
    sum += loss.item() / scale;
  }
  return sum;
}

}  // namespace trainhost
