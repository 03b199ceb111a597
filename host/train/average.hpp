#pragma once

#include "host/checkpoint/checkpoint.hpp"
#include "host/model/parameters.hpp"

namespace trainhost {

// A moving average of the weights.
class Average {
 public:
  Average(const Parameters& parameters, double decay, const Checkpoint* resumed)
      : parameters_(parameters), decay_(decay), masters_(parameters.masters()) {
    for (const th::Tensor& master : masters_) values_.push_back(master.call("clone"));
    if (resumed != nullptr) resumed->tensors(Checkpoint::kAverage).read_into(shards());
  }

  // Early on it forgets faster, so that the random start leaves no trace.
  void update(int64_t step) const {
    const auto steps = static_cast<double>(step);
    for (size_t i = 0; i < values_.size(); ++i) {
      values_[i].call("lerp_.Scalar", masters_[i],
                      1 - std::min(decay_, (1 + steps) / (10 + steps)));
    }
  }

  // Runs `work` while the model computes with the average. If that throws, the weights may be
  // saved, but not computed with.
  void use_for(const std::function<void()>& work) const {
    swap();
    try {
      parameters_.publish();
      work();
    } catch (...) {
      swap();
      throw;
    }
    swap();
    parameters_.publish();
  }

  Shards shards() const { return parameters_.shards_in(values_); }

 private:
  void swap() const {
    for (size_t i = 0; i < values_.size(); ++i) {
      const th::Tensor kept = masters_[i].call("clone");
      masters_[i].call("copy_", values_[i]);
      values_[i].call("copy_", kept);
    }
  }

  const Parameters& parameters_;
  double decay_;
  std::vector<th::Tensor> masters_;
  std::vector<th::Tensor> values_;
};

}  // namespace trainhost
