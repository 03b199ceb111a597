// The differentiable operations that components are made of. Activations are [tokens, channels],
// indices are int64, and all tensors are contiguous. A bias may be undefined.
//
// A linear layer's output may have its weight's dtype, and keep it up to the next linear layer.
// Hidden states, norms and the head's results are at least float32, except as add_normalize says.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "models/kernels/activation.hpp"
#include "models/kernels/attention.hpp"
#include "models/kernels/dropout.hpp"
#include "models/kernels/norm.hpp"
#include "models/operations/backward.hpp"

namespace models {

// A matrix as [outputs, inputs], or a norm's gain, with its bias.
struct Affine {
  at::Tensor weight;
  at::Tensor bias;
};

// The projection to logits. If `soft_cap` is above 0, a logit x becomes soft_cap * tanh(x /
// soft_cap).
struct Unembedding : Affine {
  double soft_cap = 0;
};

struct Scoring : ScoreSpec {
  // Optional, for self-attention: a relative position bias, which is added to the scores. It is
  // [heads, 2 * reach + 1]. A column is for a key's index minus its query's, from -reach to reach,
  // and the outer two also serve all keys that are further away.
  at::Tensor bias{};
};

struct Lookup {
  at::Tensor table;
  at::Tensor indices;
  double scale = 1;
};

// If each group has just one range of queries, the mask may also hold the cumulative sequence
// lengths that variable-length flash kernels take, as int32 on the device.
struct PackedAttentionMask : AttentionMask {
  at::Tensor query_offsets, key_offsets;
  // If above 0, a CUDA graph may replay the pass with other offsets, and no sequence is longer.
  int64_t length_bound = 0;
};

// The positions of some tokens, and the table for RoPE that kernels::rotate explains.
struct Rotation {
  at::Tensor rope_cache, positions;
};

// The hidden states between two sublayers: base + dropout(branch). If there is a branch, the sum is
// still to be computed, so that one kernel can do that and the next norm.
struct ResidualStream {
  at::Tensor base;
  at::Tensor branch{};
  Dropout dropout{};
};

struct Normalized {
  // The stream's value, and its norm.
  at::Tensor sum, output;
};

// The slots that each query sees, for all the layers of one step of decoding.
struct SeenSlots {
  const CacheSlots& rows;
  // A GPU's operations keep them here on first use: all rows' slots, and where each row starts.
  mutable at::Tensor slots{}, offsets{};
};

inline at::Tensor rows_of(const at::Tensor& tensor, TokenRange range) {
  return tensor.narrow(0, range.first, range.count);
}

class Operations {
 public:
  Operations() = default;
  Operations(const Operations&) = delete;
  Operations& operator=(const Operations&) = delete;
  virtual ~Operations() = default;

  // The sum of the rows that are looked up. The first table is the vocabulary's.
  virtual at::Tensor embed(const std::vector<Lookup>& lookups) const = 0;

  virtual at::Tensor linear(const at::Tensor& input, const Affine& map) const = 0;

  // The gradients of the input, the weight and the bias. Each is undefined unless it is required.
  virtual Gradients linear_backward(const at::Tensor& input, const Affine& map,
                                    const at::Tensor& grad_output) const = 0;

  // residual + dropout(linear(input)): the end of a sublayer.
  virtual at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input,
                                const Affine& map, const Dropout& dropout) const = 0;

  // The same, but it may leave the sum to `sum` or `add_normalize`.
  virtual ResidualStream add_linear_lazily(const at::Tensor& residual, const at::Tensor& input,
                                           const Affine& map, const Dropout& dropout) const {
    return {add_linear(residual, input, map, dropout)};
  }

  virtual at::Tensor sum(const ResidualStream& stream) const {
    if (!stream.branch.defined()) return stream.base;
    return stream.base.add(drop(stream.branch, stream.dropout));
  }

  virtual at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const = 0;

  virtual at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                               const Normalization& normalization) const = 0;

  // With `may_round`, the norm's output may have the gain's dtype.
  virtual Normalized add_normalize(const ResidualStream& stream, const Affine& affine,
                                   const Normalization& normalization, bool /*may_round*/) const {
    const at::Tensor hidden = sum(stream);
    return {hidden, normalize(hidden, affine, normalization)};
  }

  virtual at::Tensor activate(const at::Tensor& input, Activation activation) const = 0;

  // Applies RoPE to the queries and keys in `projected`.
  virtual at::Tensor rotate(const at::Tensor& projected, const Heads& heads,
                            const Rotation& rotation) const = 0;

  // A row of `projected` starts with its queries. The keys, then the values, are in `keys_values`,
  // or follow the queries if that is undefined.
  virtual at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values,
                            const Heads& heads, const Scoring& scoring,
                            const std::shared_ptr<const PackedAttentionMask>& mask,
                            const Dropout& dropout) const = 0;

  // Self-attention after RoPE.
  virtual at::Tensor rotate_and_attend(const at::Tensor& projected, const Rotation& rotation,
                                       const Heads& heads, const Scoring& scoring,
                                       const std::shared_ptr<const PackedAttentionMask>& mask,
                                       const Dropout& dropout) const {
    return attend(rotate(projected, heads, rotation), {}, heads, scoring, mask, dropout);
  }

  // Attention of one query per row to the KV cache `keys_values`. It has no gradient.
  virtual at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                                   const Heads& heads, const Scoring& scoring,
                                   const SeenSlots& seen) const = 0;

  // Copies the keys and values, which end the rows of `projected`, into these rows of a KV cache.
  virtual void store(const at::Tensor& projected, const at::Tensor& slots,
                     const at::Tensor& keys_values) const {
    keys_values.index_copy_(0, slots, projected.slice(1, -keys_values.size(1)));
  }

  // The operations without tensor parallelism's collectives, for weights that are not sharded.
  virtual const Operations& local() const { return *this; }

  // Under tensor parallelism, all-gathers the hidden states of all the tokens for the head.
  virtual at::Tensor gather_tokens(const at::Tensor& hidden) const { return hidden; }

  // Operations that are faster for decoding, or null if there are none. They compute no gradients,
  // and keep packed copies of these parameters, so they are valid only until the next update.
  virtual std::unique_ptr<Operations> with_packed(const std::vector<at::Tensor>& /*parameters*/,
                                                  bool /*in_int8*/) const {
    return nullptr;
  }

  // A matrix that depends on the parameters alone. Operations with packed weights compute it once
  // for each key, and pack it too.
  virtual at::Tensor derived_weight(const void* /*key*/,
                                    const std::function<at::Tensor()>& compute) const {
    return compute();
  }

  // `logits`, `log_probs` and `loss` are as in th_model, but `logits` applies no soft cap, and
  // `loss` has its scale as a float64 weight for each row.
  virtual at::Tensor logits(const at::Tensor& hidden, const Affine& head) const = 0;
  virtual at::Tensor log_probs(const at::Tensor& hidden, const Unembedding& head,
                               const at::Tensor& labels) const = 0;
  virtual at::Tensor loss(const at::Tensor& hidden, const Unembedding& head,
                          const at::Tensor& labels, double smoothing,
                          const at::Tensor& weights) const = 0;
};

// ATen's operators and autograd, for any device and dtype. They are the reference for the fused
// operations.
const Operations& plain_operations();

// Our kernels, on the CPU. Activations are always float32, and the gradients of float32 parameters
// go straight into the host's buffers.
const Operations& fused_operations();
// The same, but a weight in bfloat16 never has its input rounded: it gives the result of float32.
const Operations& widening_operations();

using Warn = std::function<void(const std::string&)>;

// The fastest operations for parameters of this dtype on this device. On a GPU, the first call for
// a dtype checks each kernel against its plain form, and warns of those that it will not use.
const Operations& operations_for(at::Device device, at::ScalarType dtype, const Warn& warn);

}  // namespace models
