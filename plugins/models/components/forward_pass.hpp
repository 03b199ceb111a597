// What a component knows of the tokens that it computes. Training, context parallelism and decoding
// with a KV cache each implement this interface in passes/, so that one component serves them all.
#pragma once

#include <optional>

#include "models/operations/operations.hpp"
#include "models/spec.hpp"

namespace models {

// The embedding's inputs, with one int64 element for each token. `spans` and `types` may be
// undefined.
struct TokenInputs {
  at::Tensor tokens, positions, languages, spans, types{};

  // Those of some of the tokens.
  TokenInputs select(const at::Tensor& indices) const {
    const auto of = [&](const at::Tensor& all) {
      return all.defined() ? all.index_select(0, indices) : all;
    };
    return {of(tokens), of(positions), of(languages), of(spans), of(types)};
  }
};

class ForwardPass {
 public:
  // Projects the encoder's output to keys and values, with the operations for the encoder's tokens.
  using ProjectSource = std::function<at::Tensor(const Operations&)>;

  ForwardPass() = default;
  ForwardPass(const ForwardPass&) = delete;
  ForwardPass& operator=(const ForwardPass&) = delete;
  virtual ~ForwardPass() = default;

  virtual const Operations& operations() const = 0;
  virtual TokenInputs inputs() const = 0;
  // Whether the tokens attend to an encoder's output.
  virtual bool has_source() const = 0;
  // Whether the last hidden states go to the head. Otherwise they are a decoder's source.
  virtual bool feeds_head() const = 0;
  // What the head gets, from the last hidden states of all the tokens that the pass has computed.
  virtual at::Tensor for_head(const at::Tensor& hidden) const { return hidden; }

  // Each row of `qkv` has a token's queries, then its keys, then its values. `spec` has this rank's
  // heads, and `id` is the sublayer's Scope::id. `position_bias` is as Scoring::bias.
  virtual at::Tensor self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                                    const at::Tensor& position_bias) = 0;
  // The same after RoPE.
  virtual at::Tensor rotary_self_attention(const AttentionSpec& spec, uint64_t id,
                                           const at::Tensor& qkv, const Rotation& rotation,
                                           const at::Tensor& position_bias) {
    return self_attention(spec, id, operations().rotate(qkv, spec.heads, rotation), position_bias);
  }
  // `project` is called only if the source's keys and values are not in the KV cache yet.
  virtual at::Tensor cross_attention(const AttentionSpec& spec, uint64_t id,
                                     const at::Tensor& queries, const ProjectSource& project) = 0;

  // In training, the key for random draws that hold for the whole step.
  virtual std::optional<uint64_t> step_key() const { return std::nullopt; }
  // The dropout of the component with this Scope::id. Outside training, it drops nothing.
  virtual Dropout dropout(double /*rate*/, uint64_t /*id*/) const { return {}; }
  // The same for the tokens of the source.
  virtual Dropout source_dropout(double /*rate*/, uint64_t /*id*/) const { return {}; }
};

}  // namespace models
