#pragma once

#include <trainhost/predictor.h>

#include "host/model/chain.hpp"

namespace trainhost {

// A batch that has been through the model's blocks, ready for its head.
class Forward {
 public:
  struct Score {
    double loss = 0;
    double correct = 0;
  };

  // Without gradients. Every pipeline stage gets the head's results.
  Forward(const Chain& chain, const Batch& batch);
  // In training, on the last stage.
  Forward(const Chain& chain, const Batch& batch, th::Tensor hidden);
  Forward(const Forward&) = delete;
  Forward& operator=(const Forward&) = delete;

  // For a task.
  const th_forward* lend();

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
  void give_log_probs(th_tensor** log_probs) const;
  void give_logits(th_tensor* rows, th_tensor** result) const;

  const Chain& chain_;
  const Model& model_;
  const Batch& batch_;
  th::Tensor hidden_;
  th::Tensor lent_hidden_;
  th_forward lent_{};
};

}  // namespace trainhost
