#pragma once

#include "host/model/parameters.hpp"

namespace trainhost {

// Lets an optimizer that needs whole parameters, such as Muon, run under ZeRO. Each parameter has
// an owner among the ranks that share it. The owner keeps all its optimizer state, gathers its
// shards for an update, and scatters the new values.
class WholeParameters {
 public:
  explicit WholeParameters(const Parameters& parameters);

  bool owns(const Parameter& parameter) const;

  // The ranks of a zero_group must make the next two calls in the same order. A shard is absent if
  // it is empty.

  // Starts to fill the result, which only the owner gets.
  th::Tensor gather(const Parameter& parameter, const th::Tensor& shard, Work& pending) const;
  void scatter(const Parameter& parameter, const th::Tensor& whole, const th::Tensor& shard,
               Work& pending) const;

 private:
  // The part of `whole` that is a rank's shard.
  th::Tensor part_of(const Parameter& parameter, const th::Tensor& whole, int rank) const;

  const Parameters& parameters_;
  Group group_;
  // For the trainable parameters of this pipeline stage.
  std::map<const Parameter*, int> owners_;
};

}  // namespace trainhost
