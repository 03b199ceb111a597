#pragma once

#include "host/checkpoint/checkpoint.hpp"
#include "host/model/parameters.hpp"

namespace trainhost {

// A moving average of the weights.
class Average {
 public:
  Average(const Parameters& parameters, double decay, const Checkpoint* resumed)
      : parameters_(parameters), decay_(decay), values_(parameters.values().call("clone")) {
    if (resumed != nullptr) resumed->tensors(Checkpoint::kAverage).read_into(named());
  }

  // Early on it forgets faster, so that the random start leaves no trace.
  void update(int64_t step) const {
    const auto steps = static_cast<double>(step);
    values_.call("lerp_.Scalar", parameters_.values(),
                 1 - std::min(decay_, (1 + steps) / (10 + steps)));
  }

  // While it lives, the model computes with the average, if there is one.
  class InUse {
   public:
    explicit InUse(const std::optional<Average>& average) {
      if (!average) return;
      weights_ = average->parameters_.values().elements<float>();
      average_ = average->values_.elements<float>();
      std::ranges::swap_ranges(weights_, average_);
    }
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse() { std::ranges::swap_ranges(weights_, average_); }

   private:
    std::span<float> weights_;
    std::span<float> average_;
  };

  NamedTensors named() const { return parameters_.named(values_); }

 private:
  const Parameters& parameters_;
  double decay_;
  th::Tensor values_;
};

}  // namespace trainhost
