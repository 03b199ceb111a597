// The language-modelling head, from hidden states to the vocabulary.
#pragma once

#include "models/components/linear.hpp"
#include "models/components/norm.hpp"

namespace models {

class Head {
 public:
  // The parameters are named directly under the stack's scope, as in "decoder.head".
  Head(const Scope& stack, const HeadSpec& spec);

  // `logits`, `log_probs` and `loss` are as in th_model.
  at::Tensor logits(const Operations& operations, const at::Tensor& hidden) const;
  at::Tensor log_probs(const Operations& operations, const at::Tensor& hidden,
                       const at::Tensor& labels) const;
  at::Tensor loss(const Operations& operations, const at::Tensor& hidden, const at::Tensor& labels,
                  double smoothing, const at::Tensor& weights) const;

  at::Device device() const { return weight_->device(); }

 private:
  struct Transform {
    Linear linear;
    Activation activation;
    Norm norm;
  };

  at::Tensor transformed(const Operations& operations, const at::Tensor& hidden) const;

  Unembedding unembedding() const { return {{*weight_, *bias_}, soft_cap_}; }

  double scale_, soft_cap_;
  std::optional<Transform> transform_;
  TensorSlot weight_, bias_;
};

}  // namespace models
