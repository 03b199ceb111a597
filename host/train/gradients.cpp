#include "host/train/gradients.hpp"

#include <ranges>

namespace trainhost {
namespace {

constexpr double kNormEpsilon = 1e-6;

// NaN if the value is not finite.
th::Tensor zero_or_nan(const th::Tensor& value) { return value.call("mul.Scalar", 0); }

int32_t first_block(const Bucket* bucket) { return *bucket->blocks().begin(); }

}  // namespace

double clip_scale(double norm, double max_norm) {
  return max_norm > 0 ? std::min(1.0, max_norm / (norm + kNormEpsilon)) : 1.0;
}

Gradients::Gradients(Parameters& parameters) : parameters_(parameters) {
  for (Bucket& bucket : parameters.buckets()) {
    if (!bucket.kind().is_trainable) continue;
    first_trained_block_ = std::min(first_trained_block_, first_block(&bucket));
    if (!bucket.is_held()) continue;
    bucket.allocate_gradients();
    trained_.push_back(&bucket);
    if (bucket.kind().zero < 2) kept_.push_back(&bucket);
  }
  std::ranges::stable_sort(kept_, std::greater{}, first_block);
}

void Gradients::before_backward(int32_t block) {
  for (const Bucket* bucket : parameters_.used_by(block)) {
    if (!bucket->kind().is_trainable) continue;
    // It may still be in flight from the previous micro-batch.
    if (std::ranges::count(being_reduced_, bucket) > 0) reducing_.wait();
    bucket->prepare_gradients();
  }
}

void Gradients::after_backward(int32_t block, bool is_last_micro_batch) {
  std::vector<const Bucket*> ready;
  for (const Bucket* bucket : parameters_.used_by(block)) {
    if (bucket->kind().is_trainable && bucket->kind().zero >= 2) ready.push_back(bucket);
  }
  if (is_last_micro_batch) take_kept_from(block, ready);
  start_reducing(std::move(ready));
}

void Gradients::take_kept_from(int32_t block, std::vector<const Bucket*>& ready) {
  while (reduced_ < kept_.size() && first_block(kept_[reduced_]) >= block) {
    ready.push_back(kept_[reduced_++]);
  }
}

void Gradients::start_reducing(std::vector<const Bucket*> buckets) {
  if (buckets.empty()) return;
  reducing_.wait();
  being_reduced_ = std::move(buckets);
  for (const Bucket* bucket : being_reduced_) reducing_ += bucket->reduce_gradients();
}

th::Tensor Gradients::finish_reducing() {
  std::vector<const Bucket*> rest;
  take_kept_from(0, rest);
  start_reducing(std::move(rest));
  reducing_.wait();
  reduced_ = 0;
  Work summing;
  for (const Bucket* bucket : trained_) summing += bucket->all_reduce_copies();
  summing.wait();
  th::Tensor squares = th::Tensor::zeros({}, TH_F64);
  for (const Bucket* bucket : trained_) {
    bucket->mask_gradients();
    if (const th::Tensor term = bucket->squared_norm()) squares.call("add_.Tensor", term);
  }
  return squares;
}

PendingSums Gradients::reduce(Losses losses, double loss_scale) {
  std::vector<th::Tensor> scalars;
  const auto add_scalar = [&](const th::Tensor& value) {
    scalars.push_back(value ? value.call("to.dtype", th::Dtype{TH_F64})
                            : th::Tensor::zeros({}, TH_F64));
  };
  for (const Losses::OfMicroBatch& loss : losses.micro_batches) add_scalar(loss.value);
  for (const auto& [name, mean] : losses.measures | std::views::join) add_scalar(mean.sum);
  scalars.push_back(finish_reducing());

  std::vector<double> flags;
  for (const Parameter& each : parameters_.all()) flags.push_back(each.is_touched() ? 1 : 0);
  flags = parameters_.mesh().all.all_reduce_values(std::move(flags), Reduction::kMax);
  const th::Tensor own = th::call("stack", scalars);
  return {std::move(losses), loss_scale, {flags.begin(), flags.end()}, own, start_download(own)};
}

th::Tensor Gradients::device_scale(const PendingSums& pending, double max_norm) const {
  const th::Tensor own_squares = pending.own.call("select.int", 0, -1);
  const th::Tensor losses = pending.own.call("narrow", 0, 0, pending.losses.micro_batches.size());
  const th::Tensor squares = zero_or_nan(losses.call("sum").call("add_.Tensor", own_squares))
                                 .call("add_.Tensor", own_squares);
  parameters_.mesh().all_on_device().all_reduce(squares).wait();
  const th::Tensor norm = squares.call("sqrt_").call("div_.Scalar", pending.loss_scale);
  const th::Tensor clipping = max_norm > 0 ? norm.call("add_.Scalar", kNormEpsilon)
                                                 .call("reciprocal_")
                                                 .call("mul_.Scalar", max_norm)
                                                 .call("clamp_max_", 1)
                                           : zero_or_nan(norm).call("add_.Scalar", 1);
  return clipping.call("div_.Scalar", pending.loss_scale).call("to.dtype", th::Dtype{TH_F32});
}

UpdateSums Gradients::read(const PendingSums& pending) const {
  const Losses& losses = pending.losses;
  const std::vector<double> read = pending.download_own();

  // One all-reduce carries the losses, the measures and the squared norm.
  const Mesh& mesh = parameters_.mesh();
  std::vector<double> sums(losses.measures.size());
  auto own = read.begin();
  for (const Losses::OfMicroBatch& loss : losses.micro_batches) {
    sums[loss.batch] += *own++ / loss.scale;
  }
  for (const auto& [name, mean] : losses.measures | std::views::join) {
    // Each tensor rank has measured the same.
    sums.insert(sums.end(), {*own++ / mesh.tensor.size(), mean.count / mesh.tensor.size()});
  }
  sums.push_back(*own);
  sums = mesh.all.all_reduce_values(std::move(sums), Reduction::kSum);

  auto total = sums.begin() + std::ssize(losses.measures);
  UpdateSums reduced{{sums.begin(), total}, std::sqrt(sums.back()) / pending.loss_scale};
  for (const LossMeasures& of_batch : losses.measures) {
    auto& means = reduced.measures.emplace_back();
    for (const auto& [name, mean] : of_batch) means[name] = {*total++, *total++};
  }
  return reduced;
}

void Gradients::zero(bool is_master_zeroed) const {
  for (const Bucket* bucket : trained_) bucket->zero_gradients(is_master_zeroed);
}

}  // namespace trainhost
