// A model's architecture as plain data, with one spec for each component. options.cpp fills it from
// the [model] table, and each component is built from its own spec alone.
#pragma once

#include <trainhost/batch.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/kernels/activation.hpp"
#include "models/kernels/attention.hpp"
#include "models/kernels/norm.hpp"

namespace models {

class Layer;
class Scope;

struct NormSpec {
  Normalization normalization;
  bool bias;
};

// Rotary position embeddings (RoPE).
struct RotarySpec {
  // The pairs of channels that are rotated in each head.
  int64_t pairs;
  double base;
};

struct AttentionSpec {
  Heads heads;
  bool bias;
  // On the attention weights.
  double dropout;
  // Cross-attention has none.
  std::optional<RotarySpec> rotary{};
};

struct MlpSpec {
  int64_t hidden_size;
  Activation activation;
  bool bias;

  // A gated MLP projects up twice: to the gates, and to the values.
  bool is_gated() const { return activation == Activation::kSwiglu; }
};

// The norm, dropout and residual connection around each sublayer.
struct ResidualSpec {
  // kParallel is pre-norm in which every sublayer reads the layer's input, as in GPT-NeoX.
  enum class Kind { kPreNorm, kPostNorm, kParallel };

  Kind kind;
  NormSpec norm;
  double dropout;
};

struct LayerSpec {
  ResidualSpec residual;
  AttentionSpec attention;
  std::optional<AttentionSpec> cross_attention{};
  MlpSpec mlp;
  // Builds a layer of another class. If it is empty, the layer is a TransformerLayer.
  std::function<std::unique_ptr<Layer>(const Scope&, const LayerSpec&)> make{};
};

struct EmbeddingSpec {
  // What is added to the token embeddings. Rotary positions belong to AttentionSpec.
  enum class Positions { kLearned, kSinusoidal, kSinusoidalInterleaved, kNone };

  Positions positions;
  // Unused rows at the start of the table of learned positions.
  int32_t position_offset;
  // The token embeddings are multiplied by this.
  double scale;
  bool languages;
  // The rows of two more tables, or 0 for no table.
  int64_t span_labels;
  int64_t token_types;
  std::optional<NormSpec> norm{};
  double dropout;
};

struct HeadSpec {
  // A linear layer, an activation and a norm before the projection to logits, as in BERT.
  struct Transform {
    Activation activation;
    bool bias;
    NormSpec norm;
  };

  std::optional<Transform> transform{};
  // Whether the projection uses the table of token embeddings.
  bool tied;
  bool bias;
};

struct LayerDropSpec {
  double rate;
  int32_t min_layers;
};

// An encoder or a decoder.
struct StackSpec {
  EmbeddingSpec embedding;
  std::vector<LayerSpec> layers;
  LayerDropSpec layer_drop;
  std::optional<NormSpec> final_norm{};
  HeadSpec head;

  // The host runs a stack as a chain of blocks: the embedding, each layer, and the final norm.
  int32_t block_count() const { return static_cast<int32_t>(layers.size()) + 2; }
};

// The parameters that the stacks of an encoder-decoder share.
struct SharingSpec {
  // The decoders use the encoder's table of token embeddings.
  bool embeddings = false;
  // There is one decoder for each language.
  bool separate_decoders = false;
  // Separate decoders share the self-attention of this many first layers.
  int32_t decoder_layers = 0;
};

struct LoraSpec {
  // 0 means no adapters. Otherwise all other parameters are declared frozen.
  int64_t rank;
  // alpha / rank
  double scale;
  // The names of the sublayers whose linear layers get an adapter.
  std::vector<std::string> targets;
};

// How new weights are drawn. docs/models.md has the distributions.
struct InitSpec {
  enum class Scheme { kGpt2, kNeox, kXavier, kFanIn };

  Scheme scheme;
  // The standard deviation of kGpt2.
  double deviation;
};

enum class Sides { kDecoder, kEncoder, kBoth };

struct ModelSpec {
  int64_t width;
  int32_t context;
  std::optional<StackSpec> encoder{}, decoder{};
  SharingSpec sharing{};
  LoraSpec lora;
  InitSpec init;

  Sides sides() const;
  // The stacks that the model has, with the encoder first.
  std::vector<const StackSpec*> stacks() const;
  // The stack that reads the input: the encoder if there is one.
  const StackSpec& first_stack() const { return *stacks().front(); }

  // As th_model_info's field of this name.
  int64_t activations_per_token() const;
  // As th_model's count_flops.
  double flops(const th_batch& batch, size_t labels, int64_t vocab_size) const;
};

}  // namespace models
