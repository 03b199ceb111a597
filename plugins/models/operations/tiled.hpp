// Attention in ATen's operators, to keys that may come a few at a time. It records no graph, and
// its sums are float32 at the least. Rows are as in Operations::attend.
#pragma once

#include "models/operations/bundle.hpp"

namespace models {

Operands operands_of(const at::Tensor& queries, const at::Tensor& keys_values, const Heads& heads);

class TiledAttention {
 public:
  TiledAttention(const at::Tensor& queries, const Heads& heads, Dropout dropout);

  // Forward: `add` until every query has seen its keys, then `finish`. Causal tiles are square.
  void add(const at::Tensor& keys_values, const std::vector<Tile>& tiles);
  at::Tensor finish();

  // Backward: the same again. It gives the gradient of these keys and values.
  at::Tensor add_backward(const at::Tensor& keys_values, const std::vector<Tile>& tiles,
                          const at::Tensor& incoming);
  at::Tensor query_gradient() const { return query_gradient_.flatten(1); }

 private:
  void merge(TokenRange queries, const Mixture& part) const;

  at::Tensor queries_;
  Heads heads_;
  Dropout dropout_;
  std::optional<Flash> flash_;
  Mixture mixture_;
  at::Tensor query_gradient_;
};

}  // namespace models
