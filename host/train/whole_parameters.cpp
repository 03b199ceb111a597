#include "host/train/whole_parameters.hpp"

namespace trainhost {

// The largest come first, and each goes to the rank that has the least so far.
WholeParameters::WholeParameters(const Parameters& parameters)
    : parameters_(parameters), group_(parameters.mesh().zero_group) {
  std::vector<const Parameter*> by_size;
  for (const Parameter& each : parameters.all()) {
    if (each.is_trainable && parameters.buckets()[each.bucket].is_held()) by_size.push_back(&each);
  }
  std::ranges::stable_sort(by_size, std::greater{}, &Parameter::size);
  std::vector<int64_t> loads(group_.size());
  for (const Parameter* parameter : by_size) {
    const auto least = std::ranges::min_element(loads);
    *least += parameter->size();
    owners_[parameter] = static_cast<int>(least - loads.begin());
  }
}

bool WholeParameters::owns(const Parameter& parameter) const {
  const auto owner = owners_.find(&parameter);
  return owner != owners_.end() && owner->second == group_.rank();
}

th::Tensor WholeParameters::part_of(const Parameter& parameter, const th::Tensor& whole,
                                    int rank) const {
  const Range range = parameters_.buckets()[parameter.bucket].shard_range(parameter, rank);
  return carve(whole, range.begin, {range.size()});
}

th::Tensor WholeParameters::gather(const Parameter& parameter, const th::Tensor& shard,
                                   Work& pending) const {
  if (!owns(parameter)) {
    if (shard) pending += group_.channel().send(shard, owners_.at(&parameter));
    return {};
  }
  th::Tensor whole = uninitialized(parameter.declared.shape, TH_F32);
  if (shard) part_of(parameter, whole, group_.rank()).call("copy_", shard);
  for (int rank = 0; rank < group_.size(); ++rank) {
    if (rank == group_.rank()) continue;
    pending += group_.channel().receive(part_of(parameter, whole, rank), rank);
  }
  return whole;
}

void WholeParameters::scatter(const Parameter& parameter, const th::Tensor& whole,
                              const th::Tensor& shard, Work& pending) const {
  if (!owns(parameter)) {
    if (shard) pending += group_.channel().receive(shard, owners_.at(&parameter));
    return;
  }
  if (shard) shard.call("copy_", part_of(parameter, whole, group_.rank()));
  for (int rank = 0; rank < group_.size(); ++rank) {
    if (rank == group_.rank()) continue;
    pending += group_.channel().send(part_of(parameter, whole, rank), rank);
  }
}

}  // namespace trainhost
