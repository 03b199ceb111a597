// Attention in ATen's operators, with an online softmax, so that the keys may arrive in chunks. It
// records no graph, and accumulates in at least float32. Rows are as in Operations::attend.
#pragma once

#include "models/operations/tile_batch.hpp"

namespace models {

Qkv split_qkv(const at::Tensor& queries, const at::Tensor& keys_values, const Heads& heads);

class TiledAttention {
 public:
  TiledAttention(const at::Tensor& queries, const Heads& heads, const Scoring& scoring,
                 Dropout dropout);

  // Forward: `add` until every query has seen its keys, then `finish`. Causal tiles are square.
  void add(const at::Tensor& keys_values, const std::vector<Tile>& tiles);
  at::Tensor finish();

  // Backward: call `add_backward` with the arguments of each `add`. It returns the gradient of
  // those keys and values.
  at::Tensor add_backward(const at::Tensor& keys_values, const std::vector<Tile>& tiles,
                          const at::Tensor& grad_output);
  at::Tensor query_gradient() const { return query_gradient_.flatten(1); }
  // Undefined unless there is a bias that is trained.
  const at::Tensor& bias_gradient() const { return bias_gradient_; }

 private:
  bool suits_flash(const Tile& tile) const { return flash_ && !tile.is_cut_by(scoring_); }
  // The batches of the tiles that do not suit a flash kernel.
  std::vector<std::vector<Tile>> batches_of(std::vector<Tile> tiles) const;
  void merge(TokenRange queries, const AttentionOutput& part) const;

  at::Tensor queries_;
  Heads heads_;
  Scoring scoring_;
  Dropout dropout_;
  std::optional<FlashAttention> flash_;
  AttentionOutput result_;
  at::Tensor query_gradient_, bias_gradient_;
};

}  // namespace models
