#pragma once

#include <trainhost/predictor.h>

#include "host/model/model.hpp"

namespace trainhost {

// A batch that has been through the model's blocks, ready for its head.
class Forward {
 public:
  struct Score {
    double loss = 0;
    double correct = 0;
  };

  Forward(const Model& model, const Batch& batch);
  Forward(const Forward&) = delete;
  Forward& operator=(const Forward&) = delete;

  const th_forward* abi() const { return &abi_; }

  // As Model::loss, over the batch's labels.
  th::Tensor loss(double smoothing, double scale) const;
  // Sums over the batch's labels, for evaluation.
  Score score() const;
  th::Tensor logits(const th::Tensor& rows) const;

 private:
  th::Tensor labelled_states() const;
  void give_log_probs(th_tensor** log_probs) const;
  void give_logits(th_tensor* rows, th_tensor** result) const;

  const Model& model_;
  const Batch& batch_;
  th::Tensor hidden_;
  th_forward abi_;
};

}  // namespace trainhost
