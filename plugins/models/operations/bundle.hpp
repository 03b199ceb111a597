// Attention with the weights written out, for what no flash kernel does: above all, our dropout.
// Small tiles are padded into one batch and large ones are cut, so that a GPU has enough to do and
// memory is still linear in the length.
#pragma once

#include "models/operations/flash.hpp"

namespace models {

// Some queries that see some keys.
struct Tile {
  TokenRange queries;
  TokenRange keys;
  // If so, the last query sees all the keys, and each before it one fewer.
  bool causal;
  // For dropout: the first key's index in its sequence, and that sequence's length.
  int64_t key_index;
  int64_t sequence_length;
};

// Tiles whose queries follow one another. Operands are ungrouped, and for all tokens.
class Bundle {
 public:
  static std::vector<std::vector<Tile>> plan(const std::vector<Tile>& tiles, const Heads& heads,
                                             at::Device device);

  Bundle(const std::vector<Tile>& tiles, const Heads& heads, const Dropout& dropout,
         const Operands& inputs);

  TokenRange queries() const { return range_; }

  // Of `queries()` alone.
  Mixture attend() const;
  // Adds to `sums`. `whole` is as in Flash.
  void attend_backward(const Mixture& whole, const at::Tensor& incoming,
                       const Operands& sums) const;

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
  Operands inputs_;
  // [tiles, heads, queries, keys]. The latter is undefined without dropout.
  at::Tensor scores_, survivors_;
};

}  // namespace models
