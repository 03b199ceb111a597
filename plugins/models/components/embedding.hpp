// The first hidden states: the sum of each token's embeddings, with an optional norm and dropout.
#pragma once

#include "models/components/forward_pass.hpp"
#include "models/components/norm.hpp"

namespace models {

class Embedding {
 public:
  // The tables are named directly under the stack's scope, as in "decoder.tokens".
  Embedding(const Scope& stack, const EmbeddingSpec& spec);

  at::Tensor forward(ForwardPass& pass) const;

 private:
  EmbeddingSpec spec_;
  uint64_t id_;
  // Only `tokens_` is always defined.
  TensorSlot tokens_, positions_, languages_, spans_, types_;
  std::optional<Norm> norm_;
};

}  // namespace models
