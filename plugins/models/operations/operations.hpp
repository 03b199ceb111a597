// The differentiable operations that layers are made of. Activations are [tokens, channels], and
// indices are int64; all are contiguous. A bias may be undefined.
//
// A product may have its weight's dtype, up to the next product. Hidden states, norms and the
// head's results are float32 at the least.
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

struct Lookup {
  at::Tensor table;
  at::Tensor indices;
  double scale = 1;
};

// If each group has just one range of queries, it may say where the groups start and the last one
// ends, as int32 on the device.
struct PackedVisibility : Visibility {
  at::Tensor query_offsets, key_offsets;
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

  // The gradients of those of the input, the weight and the bias that want one.
  virtual Gradients linear_backward(const at::Tensor& input, const Affine& map,
                                    const at::Tensor& incoming) const = 0;

  // residual + dropout(linear(input)): the end of a sublayer.
  virtual at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input,
                                const Affine& map, const Dropout& dropout) const = 0;

  virtual at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const = 0;

  virtual at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                               const NormForm& form) const = 0;

  virtual at::Tensor activate(const at::Tensor& input, Activation activation) const = 0;

  // Turns the queries and keys in `projected`. kernels::rotate explains `turns`.
  virtual at::Tensor rotate(const at::Tensor& projected, const Heads& heads,
                            const at::Tensor& turns, const at::Tensor& positions) const = 0;

  // A row of `projected` starts with its queries. The keys, then the values, are in `keys_values`,
  // or follow the queries if that is undefined.
  virtual at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values,
                            const Heads& heads,
                            const std::shared_ptr<const PackedVisibility>& visibility,
                            const Dropout& dropout) const = 0;

  // For decoding: it has no gradient.
  virtual at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                                   const Heads& heads, const CacheRows& seen) const = 0;

  // For a map that tensor parallelism does not divide, on whatever this rank has of its input.
  virtual const Operations& undivided() const { return *this; }

  // The hidden states of all the tokens, as the head takes them.
  virtual at::Tensor join(const at::Tensor& hidden) const { return hidden; }

  // These three are as in th_model.
  virtual at::Tensor logits(const at::Tensor& hidden, const Affine& head) const = 0;
  virtual at::Tensor log_probs(const at::Tensor& hidden, const Affine& head,
                               const at::Tensor& labels) const = 0;
  virtual at::Tensor loss(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                          double smoothing, double scale) const = 0;
};

// ATen's operators and autograd, for any device and dtype. It is the reference for the other.
const Operations& plain_operations();

// Our kernels, on the CPU. Activations are always float32, and the gradients of float32 parameters
// go straight into the host's buffers.
const Operations& fused_operations();

// The same without gradients, for as long as no weight changes: it packs each matrix only once.
std::unique_ptr<Operations> fused_decoding_operations();

// Whether the kernels take this parameter.
bool can_fuse(const at::Tensor& parameter);

}  // namespace models
