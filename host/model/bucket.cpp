#include "host/model/bucket.hpp"

namespace trainhost {
namespace {

// Each parameter, and each slice, starts on a cache line, in 16 bits too.
constexpr int64_t kAlignment = 32;

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

th::Tensor view(const th::Tensor& flat, Range range) {
  return carve(flat, range.begin, {range.size()});
}

// `shard` has the shape of this rank's shard of the parameter.
th::Tensor mask_of_frozen_rows(const Parameter& parameter, const th::Tensor& shard) {
  const Shard marks{parameter.declared.name, parameter.placement, parameter.shard_spec,
                    shard.call("zeros_like")};
  const int64_t width = parameter.size() / parameter.declared.shape[0];
  marks.edit([&](int64_t start, std::span<float> run) {
    for (const Range rows : parameter.trained_rows) {
      const Range own = Range{rows.begin * width, rows.end * width}.within(
          {start, start + std::ssize(run)}, start);
      std::ranges::fill(run.subspan(own.begin, own.size()), 1.0F);
    }
  });
  return marks.values.call("logical_not");
}

}  // namespace

Bucket::Bucket(Kind kind, const Mesh& mesh)
    : kind_(std::move(kind)),
      is_held_(std::ranges::count(kind_.placement.stages, mesh.pipeline.rank()) > 0),
      replicas_(mesh.zero_group),
      copies_(is_held_ && kind_.is_trainable ? mesh.copies_of(kind_.placement) : Group()) {}

int64_t Bucket::bytes() const {
  if (!is_held_) return 0;
  if (kind_.is_compact) {
    int64_t elements = 0;
    for (const Parameter* member : members_) elements += member->shard_spec.range.size();
    return elements * (kind_.dtype == TH_F32 ? 4 : 6);
  }
  const int64_t weights = kind_.zero == 3 ? 0 : size_ * (kind_.dtype == TH_F32 ? 4 : 2);
  const int64_t gradients = kind_.zero >= 2 ? slice_.size() : size_;
  return weights +
         4 * ((has_separate_master() ? updated_.size() : 0) + (kind_.is_trainable ? gradients : 0));
}

void Bucket::add(Parameter& parameter) {
  parameter.offset = size_;
  if (!kind_.is_compact)
    size_ += round_up(element_count(parameter.shard_spec.part_shape()), kAlignment);
  members_.push_back(&parameter);
  blocks_.insert(parameter.blocks.begin(), parameter.blocks.end());
}

void Bucket::finalize() {
  size_ = round_up(std::max<int64_t>(size_, 1), kAlignment * replicas_.size());
  const int64_t each = size_ / replicas_.size();
  slice_ = {replicas_.rank() * each, (replicas_.rank() + 1) * each};
  if (is_held_) updated_ = kind_.zero > 0 ? slice_ : Range{0, size_};
  for (Parameter* member : members_) {
    const int64_t end = member->offset + element_count(member->shard_spec.part_shape());
    const Range own = kind_.is_compact && is_held_ ? Range{0, end} : updated_;
    member->shard_spec.range = own.within({member->offset, end}, member->offset);
  }
}

void Bucket::allocate() {
  weights_ = uninitialized({size_}, kind_.dtype);
  for (Parameter* member : members_) {
    const th::Shape shape = member->shard_spec.part_shape();
    if (kind_.is_compact) {
      // Zeros that take no memory, until the values are written and their dtype is known.
      member->stored = as_leaf(th::Tensor::zeros({}, TH_BF16).call("expand", shape), false);
      member->value = {};
    } else {
      member->value = carve(weights_, member->offset, shape);
    }
  }
  updated_weights_ = view(weights_, updated_);
  if (is_held_ && kind_.zero < 3) {
    weights_.call("zero_");
  } else {
    drop_memory(weights_);
  }
  master_ = has_separate_master() ? th::Tensor::zeros({updated_.size()}) : updated_weights_;
}

void Bucket::allocate_gradients() {
  gradients_ = uninitialized({size_}, TH_F32);
  for (Parameter* member : members_) {
    member->gradient = carve(gradients_, member->offset, member->shard_spec.part_shape());
    // Sums in 16 bits would lose the small terms.
    bind_gradient(member->value, member->gradient);
    if (!member->trained_rows.empty() && member->shard_spec.range.size() > 0) {
      member->frozen_mask = mask_of_frozen_rows(*member, shard_in(master_, *member));
    }
  }
  sliced_gradients_ = view(gradients_, slice_);
  if (kind_.zero >= 2) {
    drop_memory(gradients_);
    master_gradients_ = th::Tensor::zeros({slice_.size()});
  } else {
    master_gradients_ = view(gradients_, updated_);
  }
  zero_gradients();
}

th::Tensor Bucket::shard_in(const th::Tensor& buffer, const Parameter& parameter) const {
  const Range range = parameter.shard_spec.range;
  if (range.size() == 0) return {};
  if (kind_.is_compact) return parameter.stored;
  const bool is_whole = !kind_.placement.is_split && !kind_.placement.is_sharded;
  return carve(buffer, parameter.offset + range.begin - updated_.begin,
               is_whole ? parameter.declared.shape : th::Shape{range.size()});
}

Range Bucket::shard_range(const Parameter& parameter, int rank) const {
  const int64_t end = parameter.offset + element_count(parameter.shard_spec.part_shape());
  const Range slice{rank * slice_.size(), (rank + 1) * slice_.size()};
  return slice.within({parameter.offset, end}, parameter.offset);
}

th::Tensor Bucket::copy_of(const Parameter& parameter) const {
  return kind_.dtype == TH_F32 || kind_.zero == 3 ? th::Tensor()
                                                  : shard_in(updated_weights_, parameter);
}

void Bucket::copy_master() const {
  if (has_separate_master()) updated_weights_.call("copy_", master_);
}

Work Bucket::all_gather_weights() const {
  if (!is_held_ || kind_.zero == 0 || kind_.zero == 3) return {};
  return replicas_.channel().all_gather(weights_, updated_weights_);
}

void Bucket::bind_compact(Parameter& member) const {
  if (is_held_) replace_values(member.stored, member.stored.call("contiguous"));
  member.value = kind_.dtype == TH_F32 ? member.stored
                                       : member.stored.call("to.dtype", th::Dtype{kind_.dtype});
}

Work Bucket::sync_weights() const {
  for (Parameter* member : members_) {
    if (kind_.is_compact && !member->value) bind_compact(*member);
  }
  if (is_held_ && kind_.zero < 3) copy_master();
  return all_gather_weights();
}

void Bucket::start_unshard() {
  if (kind_.zero < 3 || unsharding_) return;
  restore_memory(weights_);
  copy_master();
  unsharding_ = replicas_.channel().all_gather(weights_, updated_weights_);
}

void Bucket::unshard() {
  start_unshard();
  if (unsharding_) unsharding_->wait();
}

void Bucket::reshard() {
  if (std::exchange(unsharding_, std::nullopt)) drop_memory(weights_);
}

void Bucket::prepare_gradients() const {
  if (kind_.zero < 2) return;
  restore_memory(gradients_);
  gradients_.call("zero_");
}

Work Bucket::reduce_gradients() const {
  if (kind_.zero == 0) return replicas_.all_reduce(gradients_);
  Work work = replicas_.channel().reduce_scatter(sliced_gradients_, gradients_);
  if (kind_.zero == 1) return work;
  return work += Work([this] {
           master_gradients_.call("add_.Tensor", sliced_gradients_);
           drop_memory(gradients_);
         });
}

Work Bucket::all_reduce_copies() const { return copies_.all_reduce(master_gradients_); }

void Bucket::mask_gradients() const {
  for (const Parameter* member : members_) {
    if (!member->frozen_mask) continue;
    shard_in(master_gradients_, *member).call("masked_fill_.Scalar", member->frozen_mask, 0);
  }
}

th::Tensor Bucket::squared_norm() const {
  if (!copies_.is_first()) return {};
  return sum_of_squares(kind_.zero == 0 ? sliced_gradients_ : master_gradients_);
}

void Bucket::zero_gradients(bool is_master_zeroed) const {
  // Under ZeRO-1, the master's gradients are only a slice of those that stay in memory.
  if (!is_master_zeroed || kind_.zero == 1) {
    (kind_.zero >= 2 ? master_gradients_ : gradients_).call("zero_");
  }
  for (Parameter* member : members_) member->zeroed_version = version_of(member->gradient);
}

}  // namespace trainhost
