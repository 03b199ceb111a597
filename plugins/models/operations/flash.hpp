// LibTorch's kernels for attention in linear memory. Their operators are private to it, and differ
// by device and dtype, so only this file names them.
#pragma once

#include "models/operations/operations.hpp"

namespace models {

// Queries, keys and values, or their gradients, each as [tokens, heads, size].
struct Qkv {
  at::Tensor queries, keys, values;

  // Repeats each KV head for every query head that it serves.
  Qkv with_repeated_kv() const;
};

// The result of attending to some of the keys, in a form that can be merged with others.
struct AttentionOutput {
  // [queries, heads, size]
  at::Tensor output;
  // [queries, heads]: the log of the softmax's denominator.
  at::Tensor logsumexp;
};

class FlashAttention {
 public:
  // cuDNN gets only lengths that are multiples of this.
  static constexpr int64_t kCudnnLengthUnit = 128;

  // The kernel for the queries' device, dtype and head size, if there is one. None has a soft cap
  // or a bias.
  static std::optional<FlashAttention> choose(const at::Tensor& queries, const Scoring& scoring);

  // From now on, `choose` finds no kernel on a GPU.
  static void stop_using_on_gpus() { is_trusted_on_gpus_ = false; }

  // Whether a GPU has a kernel for heads of this size, in any dtype.
  static constexpr bool suits_gpus(int64_t head_size) { return head_size % 8 == 0; }

  // The next two attend over packed sequences in one call, with autograd. The result is undefined
  // if the kernel cannot. Their dropout has the library's own masks, seeded from ours.

  // For sequences of any lengths.
  at::Tensor attend_packed(const Qkv& inputs, const PackedAttentionMask& mask,
                           const Dropout& dropout) const;
  // cuDNN's kernel, on the GPUs where LibTorch prefers it, for sequences of one length.
  at::Tensor attend_by_cudnn(const Qkv& inputs, const PackedAttentionMask& mask,
                             const Dropout& dropout) const;

  // `attend` and `attend_backward` take one sequence with one KV head for each query head, and
  // record no graph. With `causal`, there must be as many queries as keys. They ignore the window.
  AttentionOutput attend(const Qkv& inputs, bool causal) const;
  // `whole` is the output over all the keys that the queries see. `inputs` may hold only some.
  Qkv attend_backward(const Qkv& inputs, bool causal, const AttentionOutput& whole,
                      const at::Tensor& grad_output) const;

 private:
  enum class Kernel { kCpu, kCudaFlash, kCudaEfficient };

  FlashAttention(Kernel kernel, const ScoreSpec& spec) : kernel_(kernel), spec_(spec) {}

  static inline bool is_trusted_on_gpus_ = true;

  Kernel kernel_;
  ScoreSpec spec_;
};

}  // namespace models
