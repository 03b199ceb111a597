#pragma once

#include <trainhost/predictor.h>

#include "host/model/block_runner.hpp"

namespace trainhost {

// A batch that has been through the model's blocks, ready for its head.
class ModelOutput {
 public:
  struct Score {
    double loss = 0;
    double correct = 0;
  };

  // Runs the blocks without gradients. Every pipeline stage gets the head's results.
  ModelOutput(const BlockRunner& block_runner, const Batch& batch);
  // For hidden states from training, on the last stage.
  ModelOutput(const BlockRunner& block_runner, const Batch& batch, th::Tensor hidden);
  ModelOutput(const ModelOutput&) = delete;
  ModelOutput& operator=(const ModelOutput&) = delete;

  // The output as a task gets it.
  const th_forward* as_abi();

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

  const BlockRunner& block_runner_;
  const Model& model_;
  const Batch& batch_;
  th::Tensor hidden_;
  th::Tensor abi_hidden_;
  th_forward abi_{};
};

}  // namespace trainhost
