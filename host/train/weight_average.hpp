#pragma once

#include "host/checkpoint/checkpointer.hpp"
#include "host/model/parameters.hpp"

namespace trainhost {

// An exponential moving average (EMA) of the weights.
class WeightAverage : public Stateful {
 public:
  WeightAverage(const Parameters& parameters, double decay)
      : parameters_(parameters), decay_(decay), masters_(parameters.masters()) {
    for (const th::Tensor& master : masters_) values_.push_back(master.call("clone"));
  }

  // The decay is lower in the first steps, so that the initial weights leave no trace.
  void update(int64_t step) const {
    const auto steps = static_cast<double>(step);
    for (size_t i = 0; i < values_.size(); ++i) {
      values_[i].call("lerp_.Scalar", masters_[i],
                      1 - std::min(decay_, (1 + steps) / (10 + steps)));
    }
  }

  // Runs `work` while the model computes with the average. If that throws, the weights may be
  // saved, but not computed with.
  template <class Function>
  auto while_in_use(const Function& work) const {
    std::invoke_result_t<Function> result;
    swap();
    try {
      parameters_.sync_weights();
      result = work();
    } catch (...) {
      swap();
      throw;
    }
    swap();
    parameters_.sync_weights();
    return result;
  }

  Json save(CheckpointDraft& draft) const override {
    draft.add_weights(Checkpoint::kAverage, parameters_.shards_in(values_));
    return {};
  }
  void load(const Json& /*entry*/, const Checkpoint& checkpoint) override {
    checkpoint.tensors(Checkpoint::kAverage).read_into(parameters_.shards_in(values_));
  }
  bool has_entry() const override { return false; }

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
