// Multi-head attention with grouped queries. The components do the projections and RoPE. The
// ForwardPass does the attention itself, because it has the mask and the KV cache.
#pragma once

#include "models/components/positions.hpp"
#include "models/components/residual.hpp"

namespace models {

// Self-attention.
class Attention {
 public:
  Attention(const Scope& scope, const AttentionSpec& spec);

  Branch forward(ForwardPass& pass, const at::Tensor& input) const;

 private:
  at::Tensor with_qk_norms(const Operations& operations, const at::Tensor& qkv) const;

  // With this rank's heads.
  AttentionSpec spec_;
  uint64_t id_;
  Linear qkv_, out_;
  std::optional<Norm> query_norm_, key_norm_;
  std::optional<PositionBias> position_bias_;
  TensorSlot rope_cache_;
};

class CrossAttention {
 public:
  CrossAttention(const Scope& scope, const AttentionSpec& spec);

  // `source` is the encoder's output. It is undefined once the KV cache holds its keys and values.
  Branch forward(ForwardPass& pass, const at::Tensor& input, const at::Tensor& source) const;

 private:
  // With this rank's heads.
  AttentionSpec spec_;
  uint64_t id_;
  Linear query_, key_value_, out_;
};

}  // namespace models
