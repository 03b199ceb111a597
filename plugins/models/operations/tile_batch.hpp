// Attention that materialises its weights, for the cases that no flash kernel covers, such as our
// dropout masks. Small tiles are padded into one batch and large ones are split, so that a GPU has
// enough work and memory is still linear in the sequence length.
#pragma once

#include "models/operations/flash.hpp"

namespace models {

// A rectangle of the attention matrix.
struct Tile {
  TokenRange queries;
  TokenRange keys;
  // In a causal tile, the last query sees all the keys, and each earlier query sees one fewer.
  bool causal;
  // For dropout: the first key's index in its sequence, and that sequence's length.
  int64_t key_index;
  int64_t sequence_length;
};

// A padded batch of tiles with consecutive queries. Its inputs cover all tokens, and have one KV
// head for each query head.
class TileBatch {
 public:
  static std::vector<std::vector<Tile>> plan(const std::vector<Tile>& tiles, const Heads& heads,
                                             at::Device device);

  TileBatch(const std::vector<Tile>& tiles, const Heads& heads, const Dropout& dropout,
            const Qkv& inputs);

  TokenRange queries() const { return range_; }

  // The output for the tokens in `queries()`.
  AttentionOutput attend() const;
  // Adds the gradients to `sums`. `whole` is as in FlashAttention::attend_backward.
  void attend_backward(const AttentionOutput& whole, const at::Tensor& grad_output,
                       const Qkv& sums) const;

 private:
  // [tokens, heads, ...] as [tiles, heads, slots, ...]
  at::Tensor padded(const at::Tensor& tensor, const at::Tensor& rows) const;
  at::Tensor unpadded(const at::Tensor& by_query) const;
  at::Tensor dropped(const at::Tensor& weights) const;

  int64_t tile_count_;
  TokenRange range_;
  double score_scale_;
  double dropout_scale_;
  // The token in each slot, and the slots of queries that are not padding.
  at::Tensor query_rows_, key_rows_, filled_;
  Qkv inputs_;
  // [tiles, heads, queries, keys]. `keep_mask_` is undefined without dropout.
  at::Tensor scores_, keep_mask_;
};

}  // namespace models
