#include "host/train/gradients.hpp"

#include <ranges>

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
  const auto add_scalar = [&](const th::Tensor& value) {
    scalars.push_back(value ? value.call("to.dtype", th::Dtype{TH_F64})
                            : th::Tensor::zeros({}, TH_F64));
  };
  for (const Losses::OfMicroBatch& loss : losses.micro_batches) add_scalar(loss.value);
  for (const auto& [name, mean] : losses.measures | std::views::join) add_scalar(mean.sum);
  scalars.push_back(finish_reducing());
  // This is the one place in an update that waits for the device.
  const std::vector<double> read = th::call("stack", scalars).to_vector<double>();

  // One all-reduce carries the losses, the measures, a flag for each parameter, and the squared
  // norm.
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
  for (const Parameter& each : parameters_.all()) sums.push_back(each.is_touched() ? 1 : 0);
  sums.push_back(*own);
  sums = mesh.all.all_reduce_values(std::move(sums), Reduction::kSum);

  auto total = sums.begin() + std::ssize(losses.measures);
  UpdateSums reduced{{sums.begin(), total}, {}, std::sqrt(sums.back()) / loss_scale};
  for (const LossMeasures& of_batch : losses.measures) {
    auto& means = reduced.measures.emplace_back();
    for (const auto& [name, mean] : of_batch) means[name] = {*total++, *total++};
  }
  reduced.touched.assign(total, sums.end() - 1);
  return reduced;
}

void Gradients::zero() const { std::ranges::for_each(trained_, &Bucket::zero_gradients); }

}  // namespace trainhost
