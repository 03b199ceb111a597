#include "host/train/gradients.hpp"

namespace trainhost {
namespace {

int32_t first_block(const Bucket* bucket) { return *bucket->blocks().begin(); }

}  // namespace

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
    if (bucket == being_reduced_) reducing_.wait();  // From the previous micro-batch.
    bucket->prepare_gradients();
  }
}

void Gradients::after_backward(int32_t block, bool is_last_micro_batch) {
  for (const Bucket* bucket : parameters_.used_by(block)) {
    if (!bucket->kind().is_trainable) continue;
    bucket->accumulate_gradients();
    if (bucket->kind().zero >= 2) reduce(*bucket);
  }
  if (is_last_micro_batch) reduce_kept_from(block);
}

void Gradients::reduce(const Bucket& bucket) {
  reducing_.wait();
  being_reduced_ = &bucket;
  reducing_ = bucket.reduce_gradients();
}

void Gradients::reduce_kept_from(int32_t block) {
  while (reduced_ < kept_.size() && first_block(kept_[reduced_]) >= block) {
    reduce(*kept_[reduced_++]);
  }
}

th::Tensor Gradients::finish_reducing() {
  reduce_kept_from(0);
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

UpdateSums Gradients::reduce_and_norm(const Losses& losses, double loss_scale) {
  std::vector<th::Tensor> scalars;
  for (const Losses::OfMicroBatch& loss : losses.micro_batches) {
    scalars.push_back(loss.value ? loss.value.call("to.dtype", th::Dtype{TH_F64})
                                 : th::Tensor::zeros({}, TH_F64));
  }
  scalars.push_back(finish_reducing());
  // This is the one place in an update that waits for the device.
  const std::vector<double> read = th::call("stack", scalars).to_vector<double>();

  // One all-reduce carries the losses, a flag for each parameter, and the squared norm.
  std::vector<double> sums(losses.batch_count);
  for (size_t i = 0; const Losses::OfMicroBatch& loss : losses.micro_batches) {
    sums[loss.batch] += read[i++] / loss.scale;
  }
  for (const Parameter& each : parameters_.all()) sums.push_back(each.is_touched() ? 1 : 0);
  sums.push_back(read.back());
  sums = parameters_.mesh().all.all_reduce_values(std::move(sums), Reduction::kSum);
  const auto flags = sums.begin() + static_cast<int64_t>(losses.batch_count);
  return {{sums.begin(), flags}, {flags, sums.end() - 1}, std::sqrt(sums.back()) / loss_scale};
}

void Gradients::zero() const { std::ranges::for_each(trained_, &Bucket::zero_gradients); }

}  // namespace trainhost
