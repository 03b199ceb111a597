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

void Gradients::before(int32_t block) {
  for (const Bucket* bucket : parameters_.used_by(block)) {
    if (!bucket->kind().is_trainable) continue;
    if (bucket == being_reduced_) reducing_.wait();  // From the pass before.
    bucket->open_gradients();
  }
}

void Gradients::after(int32_t block, bool is_last_pass) {
  for (const Bucket* bucket : parameters_.used_by(block)) {
    if (!bucket->kind().is_trainable) continue;
    bucket->collect_gradients();
    if (bucket->kind().zero >= 2) reduce(*bucket);
  }
  if (is_last_pass) reduce_kept_from(block);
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

th::Tensor Gradients::finish() {
  reduce_kept_from(0);
  reducing_.wait();
  reduced_ = 0;
  Work summing;
  for (const Bucket* bucket : trained_) summing += bucket->sum_copies();
  summing.wait();
  th::Tensor squares = th::Tensor::zeros({}, TH_F64);
  for (const Bucket* bucket : trained_) {
    bucket->mask_gradients();
    if (const th::Tensor term = bucket->squared_norm()) squares.call("add_.Tensor", term);
  }
  return squares;
}

void Gradients::clear() const { std::ranges::for_each(trained_, &Bucket::clear_gradients); }

}  // namespace trainhost
