#pragma once

#include <trainhost/predictor.h>

#include "host/model/block_runner.hpp"

namespace trainhost {

// The parts of its own loss that a task logs, by name. Their sums stay on the device.
struct DeviceMean {
  th::Tensor sum{};
  double count = 0;
};
using LossMeasures = std::map<std::string, DeviceMean>;

// While it lives, the forward passes that tasks get on this thread have this step.
class CurrentStep {
 public:
  explicit CurrentStep(int64_t step) : outer_(std::exchange(current, step)) {}
  CurrentStep(const CurrentStep&) = delete;
  CurrentStep& operator=(const CurrentStep&) = delete;
  ~CurrentStep() { current = outer_; }

  static int64_t get() { return current; }

 private:
  static inline thread_local int64_t current = 0;
  int64_t outer_;
};

// A batch that has been through the model's blocks, ready for its head.
class ModelOutput {
 public:
  struct Score {
    double loss = 0;
    double correct = 0;
  };

  // Runs the blocks without gradients. Every pipeline stage gets the head's results.
  ModelOutput(const BlockRunner& block_runner, const Batch& batch);
  // For hidden states from training, on the last stage. `backward` gets each term that a task adds
  // to its loss.
  ModelOutput(const BlockRunner& block_runner, const Batch& batch, th::Tensor hidden,
              std::function<void(const th::Tensor&)> backward = {});
  ModelOutput(const ModelOutput&) = delete;
  ModelOutput& operator=(const ModelOutput&) = delete;

  // The output as a task gets it. The task may add to the `measures` that are there.
  const th_forward* as_abi(LossMeasures* measures = nullptr);
  // The sum of the terms that the task has added to its loss, without a graph. Empty if it has
  // none.
  const th::Tensor& added_loss() const { return added_loss_; }

  // As Model::loss, over the batch's labels.
  th::Tensor loss(double smoothing, double scale) const;
  // Sums over the batch's labels, for evaluation.
  Score score() const;
  th::Tensor logits(const th::Tensor& rows) const;

 private:
  th::Tensor from_head(const th::Shape& shape, th_dtype dtype,
                       const std::function<th::Tensor()>& compute) const;
  th::Tensor labelled_states() const;
  th::Tensor loss_and_correct() const;
  void abi_log_probs(th_tensor** log_probs) const;
  void abi_logits(th_tensor* rows, th_tensor** result) const;
  void abi_measure(const char* name, th_tensor* sum, double count) const;
  void abi_add_loss(th_tensor* term);

  const BlockRunner& block_runner_;
  const Model& model_;
  const Batch& batch_;
  th::Tensor hidden_;
  th::Tensor abi_hidden_;
  std::function<void(const th::Tensor&)> backward_;
  th::Tensor added_loss_;
  LossMeasures* measures_ = nullptr;
  th_forward abi_{};
};

}  // namespace trainhost
