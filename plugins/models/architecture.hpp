// The options that gpt, bert and transformer share, and the architecture that they describe.
#pragma once

#include <trainhost/batch.h>

#include <trainhost/plugin.hpp>

#include "models/kernels/activation.hpp"
#include "models/kernels/attention.hpp"
#include "models/kernels/norm.hpp"

namespace models {

enum class Sides { kDecoder, kEncoder, kBoth };
enum class Positions { kLearned, kSinusoidal, kSinusoidalInterleaved, kRotary, kNone };
enum class Initialiser { kGpt2, kNeox, kXavier, kFanIn };

// The options' help lines explain the fields.
struct Architecture {
  Architecture(const th::Host& host, Sides sides);

  // For tensor parallelism. It refuses a number of ranks that does not suit.
  void divide(int32_t rank, int32_t ranks);

  // As th_model's count_flops.
  double flops(const th_batch& batch, size_t labels, int64_t vocab_size) const;

  // 0 if there is no such side.
  int32_t encoder_layers = 0;
  int32_t decoder_layers = 0;
  int64_t width;
  Heads heads;
  // Those that this rank computes.
  Heads own_heads;
  int64_t ffn;
  int32_t context;
  Activation activation;
  bool bias;
  bool head_bias;
  bool head_transform;

  NormForm norm;
  bool post_norm;
  bool embedding_norm;
  bool parallel_residual;

  Positions positions;
  int32_t position_offset;
  // The pairs of channels that turn in each head.
  int64_t rotary_pairs;
  double rotary_base;
  bool scale_embeddings;
  bool language_embeddings;
  int64_t span_labels;
  int64_t token_types;

  bool tied;
  bool shared_embeddings = false;
  bool separate_decoders = false;
  int32_t shared_decoder_layers = 0;

  double dropout;
  double attention_dropout;
  double layer_drop;
  int32_t min_layers;

  int64_t lora_rank;
  double lora_scale = 0;
  std::vector<std::string> lora_targets;

  Initialiser init;
  double init_std;
};

// `presets` are the names that the option `preset` allows.
std::vector<th_option> architecture_options(Sides sides, const char* presets);

// The plugin with these sides and options.
th_plugin model_plugin(Sides sides, th::About about);

// The form of XLM and of the CodeGen models, for bert and transformer.
inline constexpr const char* kXlmPreset = R"(
[xlm]
layers = 4
heads = 8
width = 512
context = 2048
activation = "relu"
norm_position = "post"
embedding_norm = true
positions = "learned"
scale_embeddings = false
language_embeddings = true
head_bias = true
init_scheme = "fan_in"
)";

}  // namespace models
