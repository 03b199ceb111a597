// LibTorch's kernels for attention in linear memory. Their operators are private to it, and differ
// by device and dtype, so only this file names them.
#pragma once

#include "models/operations/operations.hpp"

namespace models {

// Queries, keys and values, or their gradients, each as [tokens, heads, size].
struct Operands {
  at::Tensor queries, keys, values;

  // The keys and values once for each head of queries.
  Operands ungrouped() const;
};

// What queries make of some keys.
struct Mixture {
  // [queries, heads, size]
  at::Tensor output;
  // [queries, heads]: the log of the softmax's divisor.
  at::Tensor log_sums;
};

class Flash {
 public:
  // The kernel that suits such queries, if the device has one.
  static std::optional<Flash> choose(const at::Tensor& queries);

  // Whether a GPU has a kernel for heads of this size, in any dtype.
  static constexpr bool suits_gpus(int64_t head_size) { return head_size % 8 == 0; }

  // Many sequences in one call, with autograd. It is undefined if the kernel cannot do that.
  at::Tensor attend_packed(const Operands& inputs, const PackedVisibility& visibility) const;

  // The other two take one ungrouped sequence, without autograd. A causal one is square.
  Mixture attend(const Operands& inputs, bool causal) const;
  // `whole` is the mixture of all the keys that the queries see, of which these may be only some.
  Operands attend_backward(const Operands& inputs, bool causal, const Mixture& whole,
                           const at::Tensor& incoming) const;

 private:
  enum class Kernel { kCpu, kCudaFlash, kCudaEfficient };

  explicit Flash(Kernel kernel) : kernel_(kernel) {}

  Kernel kernel_;
};

}  // namespace models
