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

// The frequencies that encode positions: base^(-i / steps) for each i below `count`.
std::vector<double> geometric_frequencies(int64_t count, double base, double steps);

// Rotary position embeddings (RoPE).
struct RotarySpec {
  // The angle per position, for each pair of channels that is rotated in a head.
  std::vector<double> frequencies;
  // Some scalings also multiply the rotated channels by a factor.
  double magnitude = 1;
};

// T5's relative position bias: each head learns one for each bucket of distances between a query
// and a key. All layers of a stack share the table.
struct PositionBiasSpec {
  int64_t buckets;
  // The distance from which all keys are in the last bucket.
  int64_t reach;
  // If so, half of the buckets are for the keys after the query.
  bool bidirectional;
};

struct AttentionSpec {
  Heads heads;
  // The biases of the projections to queries, keys and values, and of the output projection.
  bool bias;
  bool output_bias;
  // On the attention weights.
  double dropout;
  ScoreSpec scores{};

  // Cross-attention has none of the rest, and no window.
  // A norm on each head's query, and one on each head's key, before RoPE.
  std::optional<NormSpec> qk_norm{};
  std::optional<RotarySpec> rotary{};
  std::optional<PositionBiasSpec> position_bias{};
};

struct MlpSpec {
  int64_t hidden_size;
  Activation activation;
  bool bias;
  // On the activation's output.
  double dropout = 0;

  // A gated MLP projects up twice: to the gates, and to the values.
  bool is_gated() const { return models::is_gated(activation); }
};

// The norm, dropout and residual connection around each sublayer.
struct ResidualSpec {
  // kParallel is pre-norm in which every sublayer reads the layer's input, as in GPT-NeoX.
  // kSandwich is pre-norm with a second norm on each sublayer's output, as in Gemma 2.
  enum class Kind { kPreNorm, kPostNorm, kParallel, kSandwich };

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
  // What is added to the token embeddings. Rotary and relative positions belong to AttentionSpec.
  enum class Positions { kLearned, kSinusoidal, kSinusoidalInterleaved, kSinusoidalFairseq, kNone };

  Positions positions;
  // Unused rows at the start of the table of positions.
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
  // The projection's input is multiplied by this.
  double scale = 1;
  // As in Unembedding.
  double soft_cap = 0;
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
  // Whether each layer reads its input plus the gated output of the embedding.
  bool embedding_shortcuts = false;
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
  // On each adapter's input.
  double dropout;
  // Whether the projections of a fused linear layer share one adapter.
  bool is_fused;
  // As `lora_targets`.
  std::vector<std::string> targets;
};

// How new weights are drawn. docs/models.md has the distributions.
struct InitSpec {
  enum class Scheme { kGpt2, kNeox, kXavier, kFanIn };

  Scheme scheme;
  // The standard deviation of kGpt2.
  double deviation;
  // Whether the output projections start at zero, which makes each new layer the identity.
  bool zero_outputs = false;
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

  // As th_model_info's fields of these names.
  int64_t activations_per_token() const;
  int64_t cached_per_token() const;
  // As th_model's count_flops.
  double flops(const th_batch& batch, size_t labels, int64_t vocab_size) const;
};

}  // namespace models
