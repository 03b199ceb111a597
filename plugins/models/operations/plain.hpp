#pragma once

#include "models/operations/operations.hpp"

namespace models {

// The class of plain_operations(). The GPU's operations replace some of its methods.
class PlainOperations : public Operations {
 public:
  at::Tensor embed(const std::vector<Lookup>& lookups) const override;
  at::Tensor linear(const at::Tensor& input, const Affine& map) const override;
  Gradients linear_backward(const at::Tensor& input, const Affine& map,
                            const at::Tensor& grad_output) const override;
  at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input, const Affine& map,
                        const Dropout& dropout) const override;
  at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const override;
  at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                       const Normalization& normalization) const override;
  at::Tensor activate(const at::Tensor& input, Activation activation) const override;
  at::Tensor rotate(const at::Tensor& projected, const Heads& heads,
                    const Rotation& rotation) const override;
  at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values, const Heads& heads,
                    const Scoring& scoring, const std::shared_ptr<const PackedAttentionMask>& mask,
                    const Dropout& dropout) const override;
  at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                           const Heads& heads, const Scoring& scoring,
                           const SeenSlots& seen) const override;
  at::Tensor logits(const at::Tensor& hidden, const Affine& head) const override;
  at::Tensor log_probs(const at::Tensor& hidden, const Unembedding& head,
                       const at::Tensor& labels) const override;
  at::Tensor loss(const at::Tensor& hidden, const Unembedding& head, const at::Tensor& labels,
                  double smoothing, const at::Tensor& weights) const override;
};

}  // namespace models
