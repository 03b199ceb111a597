// Attention in ATen's operators, with an online softmax, so that the keys may arrive in chunks. It
// records no graph, and accumulates in at least float32. Rows are as in Operations::attend.
#pragma once

#include "models/operations/tile_batch.hpp"

namespace models {

Qkv split_qkv(const at::Tensor& queries, const at::Tensor& keys_values, const Heads& heads);

class TiledAttention {
 public:
  TiledAttention(const at::Tensor& queries, const Heads& heads, Dropout dropout);

  // Forward: `add` until every query has seen its keys, then `finish`. Causal tiles are square.
  void add(const at::Tensor& keys_values, const std::vector<Tile>& tiles);
  at::Tensor finish();

  // Backward: call `add_backward` with the arguments of each `add`. It returns the gradient of
  // those keys and values.
  at::Tensor add_backward(const at::Tensor& keys_values, const std::vector<Tile>& tiles,
                          const at::Tensor& grad_output);
  at::Tensor query_gradient() const { return query_gradient_.flatten(1); }

 private:
  void merge(TokenRange queries, const AttentionOutput& part) const;

  at::Tensor queries_;
  Heads heads_;
  Dropout dropout_;
  std::optional<FlashAttention> flash_;
  AttentionOutput result_;
  at::Tensor query_gradient_;
};

}  // namespace models
