// The operations on a GPU: our fused kernels, and LibTorch's products and attention. They take any
// mix of float32, bfloat16 and float16, and add the parameters' gradients straight to the host's
// float32 buffers.
#pragma once

#include <set>

#include "models/operations/flash.hpp"
#include "models/operations/plain.hpp"

namespace models {

// What can give way to its plain form, each by itself.
enum class GpuKernel {
  // Products of 16-bit matrices into float32.
  kWideProduct,
  kDropout,
  kNorm,
  kActivation,
  kRotary,
  // Of the gradients of queries, keys and values.
  kJoin,
  kPackedAttention,
  kCudnnAttention,
  kPagedAttention,
  kCrossEntropy,
};

class GpuOperations : public PlainOperations {
 public:
  // The head holds `most_logits` logits at a time.
  explicit GpuOperations(std::set<GpuKernel> kernels, int64_t most_logits = int64_t{1} << 28U)
      : kernels_(std::move(kernels)), most_logits_(most_logits) {}

  bool uses(GpuKernel kernel) const { return kernels_.contains(kernel); }
  void stop_using(GpuKernel kernel) { kernels_.erase(kernel); }

  // sum = left * right + keep * sum, where `keep` is 0 or 1. The sum may be wider than the factors.
  void multiply_into(at::Tensor sum, const at::Tensor& left, const at::Tensor& right,
                     int keep) const;

  // In operations.cpp.
  at::Tensor embed(const std::vector<Lookup>& lookups) const override;
  at::Tensor linear(const at::Tensor& input, const Affine& map) const override;
  Gradients linear_backward(const at::Tensor& input, const Affine& map,
                            const at::Tensor& grad_output) const override;
  at::Tensor activate(const at::Tensor& input, Activation activation) const override;

  // In residual.cpp.
  ResidualStream add_linear_lazily(const at::Tensor& residual, const at::Tensor& input,
                                   const Affine& map, const Dropout& dropout) const override;
  at::Tensor sum(const ResidualStream& stream) const override;
  at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const override;
  at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                       const Normalization& normalization) const override;
  Normalized add_normalize(const ResidualStream& stream, const Affine& affine,
                           const Normalization& normalization, bool may_round) const override;

  // In attention.cpp.
  at::Tensor rotate(const at::Tensor& projected, const Heads& heads,
                    const Rotation& rotation) const override;
  at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values, const Heads& heads,
                    const Scoring& scoring, const std::shared_ptr<const PackedAttentionMask>& mask,
                    const Dropout& dropout) const override;
  at::Tensor rotate_and_attend(const at::Tensor& projected, const Rotation& rotation,
                               const Heads& heads, const Scoring& scoring,
                               const std::shared_ptr<const PackedAttentionMask>& mask,
                               const Dropout& dropout) const override;
  at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                           const Heads& heads, const Scoring& scoring,
                           const SeenSlots& seen) const override;

  // In head.cpp.
  at::Tensor logits(const at::Tensor& hidden, const Affine& head) const override;
  at::Tensor log_probs(const at::Tensor& hidden, const Unembedding& head,
                       const at::Tensor& labels) const override;
  at::Tensor loss(const at::Tensor& hidden, const Unembedding& head, const at::Tensor& labels,
                  double smoothing, const at::Tensor& weights) const override;

 private:
  bool has_norm_kernel(const at::Tensor& input) const;
  // Undefined if LibTorch has no kernel for it.
  at::Tensor attend_by_library(const Qkv& inputs, const Heads& heads, const Scoring& scoring,
                               const PackedAttentionMask& mask, const Dropout& dropout) const;
  // Attends to the queries, keys and values in `values`. From their gradients, which the library
  // gives apart, `join` makes that of `projected`.
  at::Tensor attend_and_join(const at::Tensor& projected, const at::Tensor& values,
                             const std::function<at::Tensor(const Gradients&)>& join,
                             const Heads& heads, const Scoring& scoring,
                             const std::shared_ptr<const PackedAttentionMask>& mask,
                             const Dropout& dropout) const;

  std::set<GpuKernel> kernels_;
  int64_t most_logits_;
};

}  // namespace models
