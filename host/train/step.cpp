#include "host/train/step.hpp"

#include "host/support/phase.hpp"

namespace trainhost {
namespace {

// In place, with one message.
void sum_over(const Group& ranks, std::initializer_list<std::vector<double>*> lists) {
  std::vector<double> all;
  for (const auto* list : lists) all.insert(all.end(), list->begin(), list->end());
  all = ranks.reduced(std::move(all), Reduction::kSum);
  for (auto next = all.begin(); auto* list : lists) {
    next = std::ranges::copy_n(next, std::ssize(*list), list->begin()).in;
  }
}

}  // namespace

Stepper::Stepper(Assembly& assembly, const Planner& planner, Optimizer& optimizer,
                 LossScale& loss_scale, Inspector& inspector)
    : assembly_(assembly),
      mesh_(assembly.mesh),
      planner_(planner),
      optimizer_(optimizer),
      loss_scale_(loss_scale),
      inspector_(inspector),
      gradients_(assembly.predictor.parameters),
      passes_(assembly, gradients_),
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
      changes.insert(changes.end(), share.pooled.changes.begin(), share.pooled.changes.end());
    }
    if (weight > 0) task.commit(changes);
    if (const auto loss = result.losses.find(task.name()); loss != result.losses.end()) {
      result.loss = result.loss.value_or(0) + weight * loss->second.value();
    }
  }
  if (loss_scale_.is_needed()) result.loss_scale = loss_scale_.value();
  return result;
}

void Stepper::update(std::span<Share* const> shares, double rate, StepResult& result) {
  const size_t passes = prepare(shares);
  if (std::ranges::all_of(shares, [](const Share* share) { return share->pooled.count == 0; })) {
    return;
  }
  const Sums sums = add_gradients_checked(shares, passes);

  std::vector<std::string> trained;
  std::vector<std::string> not_finite;
  for (size_t i = 0; i < shares.size(); ++i) {
    const Mean loss{sums.losses[i], shares[i]->pooled.count};
    if (loss.count == 0) continue;
    result.flops += shares[i]->pooled.flops;
    const Task& task = *shares[i]->task;
    const std::string label = task.label(shares[i]->request.direction);
    result.losses[task.name()] += loss;
    if (label != task.name()) result.losses[label] += loss;
    (std::isfinite(loss.sum) ? trained : not_finite).push_back(label);
  }

  const double norm = sums.gradient_norm;
  if (not_finite.empty() && !std::isfinite(norm) && loss_scale_.lower()) {
    result.has_overflowed = true;
  } else {
    // With one update for each task, the log gets the largest.
    if (!result.gradient_norm || !(norm <= *result.gradient_norm)) result.gradient_norm = norm;
    if (not_finite.empty() && !std::isfinite(norm)) not_finite = trained;
    if (not_finite.empty()) {
      const Phase phase(Phase::kUpdate);
      const double clipping = clip_norm_ > 0 ? std::min(1.0, clip_norm_ / (norm + 1e-6)) : 1.0;
      optimizer_.step(sums.touched, rate, clipping / loss_scale_.value());
      loss_scale_.count_clean_update();
      inspector_.check_weights(optimizer_.plugin());
    }
    result.not_finite.insert(result.not_finite.end(), not_finite.begin(), not_finite.end());
  }
  gradients_.clear();
}

// A task's loss is its sum over its count, so all ranks' counts are needed before any backward
// pass. Returns the most passes that a rank has to make.
size_t Stepper::prepare(std::span<Share* const> shares) const {
  if (!std::ranges::all_of(shares, &Share::is_prepared)) {
    const Phase phase(Phase::kPreparing);
    assembly_.predictor.chain().together([&] {
      for (Share* share : shares) planner_.prepare(*share);
    });
  }
  Json own;
  if (mesh_.speaks_for_replica() && mesh_.context.is_first()) {
    for (const Share* share : shares) own.push_back(share->digest(assembly_.predictor.model));
  }
  size_t most = 0;
  for (const Json& digests : mesh_.all.exchange(std::move(own))) {
    size_t passes = 0;
    for (size_t i = 0; i < digests.size(); ++i) passes += shares[i]->pool(digests[i]);
    most = std::max(most, passes);
  }
  return most;
}

Stepper::Sums Stepper::add_gradients_checked(std::span<Share* const> shares, size_t passes) {
  inspector_.check_examples(shares);
  Json rehearsed;
  if (inspector_.is_replay_due()) {
    const Phase phase(Phase::kChecks);
    add_gradients(shares, passes);
    rehearsed = inspector_.fingerprint();
    gradients_.clear();
  }
  Sums sums = add_gradients(shares, passes);
  if (!rehearsed.is_null()) inspector_.check_replay(rehearsed, shares);
  inspector_.look_at_gradients(sums.touched, loss_scale_.value());
  return sums;
}

Stepper::Sums Stepper::add_gradients(std::span<Share* const> shares, size_t passes) {
  std::map<const Task*, double> counts;
  for (const Share* share : shares) counts[share->task] += share->pooled.count;
  std::vector<MicroBatch> batches;
  std::vector<size_t> owners;
  for (size_t i = 0; i < shares.size(); ++i) {
    const Share& share = *shares[i];
    for (const Batch* batch : share.trained_batches()) {
      batches.push_back(
          {share.task, batch, loss_scale_.value() * share.weight / counts[share.task]});
      owners.push_back(i);
    }
  }
  // From ZeRO-2 on, each pass takes all replicas.
  if (mesh_.zero >= 2) batches.resize(passes);

  std::vector<th::Tensor> numbers = passes_.run(batches);
  numbers.resize(owners.size());
  numbers.push_back(gradients_.finish());
  for (th::Tensor& number : numbers) {
    number = number ? number.call("to.dtype", th::Dtype{TH_F64}) : th::Tensor::zeros({}, TH_F64);
  }
  // The one place in an update that waits for the device.
  const std::vector<double> read = th::call("stack", numbers).to_vector<double>();

  std::vector<double> losses(shares.size());
  for (size_t i = 0; i < owners.size(); ++i) losses[owners[i]] += read[i] / batches[i].scale;
  std::vector<double> touches;
  for (const Parameter& each : assembly_.predictor.parameters.all()) {
    touches.push_back(each.is_touched() ? 1 : 0);
  }
  std::vector<double> squares{read.back()};
  sum_over(mesh_.all, {&losses, &touches, &squares});
  return {losses, {touches.begin(), touches.end()}, std::sqrt(squares[0]) / loss_scale_.value()};
}

}  // namespace trainhost
