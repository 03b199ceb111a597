#include "models/options.hpp"

#include <cmath>

#include "models/families/family.hpp"
#include "models/option_json.hpp"
#include "models/rotary.hpp"

namespace models {
namespace {

// Each list is in the order of its enum.
constexpr const char* kActivationNames = "gelu|gelu_tanh|relu|relu2|silu|swiglu|geglu";
constexpr const char* kInitSchemes = "gpt2|neox|xavier|fan_in";

constexpr const char* kPositions =
    "learned|sinusoidal|sinusoidal_interleaved|sinusoidal_fairseq|rotary|relative|none";

// The upper bounds are far above any real model's sizes, and only catch typing mistakes.
constexpr const char* kLayers = "[1, 4096]";
constexpr const char* kSomeLayers = "[0, 4096]";
constexpr const char* kHeads = "[1, 65536]";
constexpr const char* kTableRows = "[0, 1e6]";
constexpr const char* kRate = "[0, 1)";
constexpr const char* kPositive = "(0, inf)";
constexpr const char* kSoftCap = "[0, 1e6]";

template <class Enum>
Enum choice(const th::Host& host, const char* option, const char* choices) {
  const std::string fenced = "|" + std::string(choices) + "|";
  const auto before = fenced.substr(0, fenced.find("|" + host.get<std::string>(option) + "|"));
  return static_cast<Enum>(std::ranges::count(before, '|'));
}

NormSpec read_norm(const th::Host& host) {
  const bool is_layer_norm = host.get<std::string>("norm") == "layer";
  return {.normalization = {.centred = is_layer_norm, .epsilon = host.get<double>("norm_eps")},
          .bias = is_layer_norm && host.get<bool>("bias")};
}

Heads read_heads(const th::Host& host) {
  const auto width = host.get<int32_t>("width");
  const auto heads = host.get<int32_t>("heads");
  const int32_t kv_heads = host.find<int32_t>("kv_heads").value_or(heads);
  const std::optional<int32_t> size = host.find<int32_t>("head_size");
  if (!size && width % heads != 0) {
    throw th::OptionError("heads", "must divide the width of " + std::to_string(width));
  }
  if (heads % kv_heads != 0) {
    throw th::OptionError("kv_heads", "must divide the " + std::to_string(heads) + " heads");
  }
  return {.count = heads, .kv_count = kv_heads, .size = size.value_or(width / heads)};
}

RotarySpec read_rotary(const th::Host& host, int64_t head_size, bool slides) {
  const auto pairs =
      static_cast<int64_t>(host.get<double>("rotary_share") * static_cast<double>(head_size) / 2);
  if (pairs == 0) {
    throw th::OptionError("rotary_share", "leaves no pair of channels to turn in a head of " +
                                              std::to_string(head_size));
  }
  const auto context = host.get<int32_t>("context");
  if (const auto base = host.find<double>("sliding_rotary_base"); base && slides) {
    return rotary_spec(pairs, *base, {}, context);
  }
  return rotary_spec(pairs, host.get<double>("rotary_base"), as_json(host.value("rotary_scaling")),
                     context);
}

PositionBiasSpec read_position_bias(const th::Host& host, bool causal) {
  const PositionBiasSpec spec{.buckets = host.get<int64_t>("relative_buckets"),
                              .reach = host.get<int64_t>("relative_distance"),
                              .bidirectional = !causal};
  if (spec.reach <= spec.buckets / 2) {
    throw th::OptionError("relative_distance", "must exceed half of relative_buckets");
  }
  return spec;
}

// The self-attention of one layer.
AttentionSpec read_attention(const th::Host& host, bool causal, int32_t layer) {
  const auto biases =
      host.find<std::string>("attention_bias").value_or(host.get<bool>("bias") ? "all" : "none");
  AttentionSpec spec{.heads = read_heads(host),
                     .bias = biases != "none",
                     .output_bias = biases == "all",
                     .dropout = host.get<double>("attention_dropout"),
                     .scores = {.scale = host.find<double>("attention_scale"),
                                .soft_cap = host.get<double>("attention_soft_cap")}};
  const auto window = host.get<int64_t>("sliding_window");
  const bool slides =
      causal && window > 0 &&
      std::ranges::count(host.get<std::vector<int32_t>>("full_attention_layers"), layer) == 0;
  if (slides && window < host.get<int64_t>("context")) spec.scores.window = window;
  if (host.get<bool>("qk_norm")) spec.qk_norm = read_norm(host);
  const auto positions = host.get<std::string>("positions");
  if (positions == "relative") spec.position_bias = read_position_bias(host, causal);
  if (positions == "rotary") {
    spec.rotary = read_rotary(host, spec.heads.size, slides);
  } else if (host.value("rotary_scaling").item_count > 0) {
    throw th::OptionError("rotary_scaling", "needs positions = 'rotary'");
  }
  return spec;
}

MlpSpec read_mlp(const th::Host& host) {
  return {.hidden_size = host.find<int64_t>("ffn").value_or(4 * host.get<int64_t>("width")),
          .activation = choice<Activation>(host, "activation", kActivationNames),
          .bias = host.get<bool>("bias"),
          .dropout = host.get<double>("activation_dropout")};
}

ResidualSpec read_residual(const th::Host& host) {
  using enum ResidualSpec::Kind;
  const auto position = host.get<std::string>("norm_position");
  ResidualSpec spec{
      .kind = kPreNorm, .norm = read_norm(host), .dropout = host.get<double>("dropout")};
  if (position != "pre") spec.kind = position == "post" ? kPostNorm : kSandwich;
  if (!host.get<bool>("parallel_residual")) return spec;
  if (spec.kind != kPreNorm) {
    throw th::OptionError("parallel_residual", "needs norm_position = 'pre'");
  }
  spec.kind = kParallel;
  return spec;
}

EmbeddingSpec::Positions read_positions(const th::Host& host) {
  using enum EmbeddingSpec::Positions;
  const auto name = host.get<std::string>("positions");
  if (name == "learned") return kLearned;
  if (name == "sinusoidal_fairseq") {
    if (const auto width = host.get<int32_t>("width"); width < 4 || width % 2 != 0) {
      throw th::OptionError("width", "must be even and at least 4 for 'sinusoidal_fairseq'");
    }
    return kSinusoidalFairseq;
  }
  if (host.get<int32_t>("position_offset") > 0) {
    throw th::OptionError("position_offset", "needs positions = 'learned' or 'sinusoidal_fairseq'");
  }
  if (name == "sinusoidal") return kSinusoidal;
  return name == "sinusoidal_interleaved" ? kSinusoidalInterleaved : kNone;
}

EmbeddingSpec read_embedding(const th::Host& host) {
  const auto width = static_cast<double>(host.get<int64_t>("width"));
  EmbeddingSpec spec{.positions = read_positions(host),
                     .position_offset = host.get<int32_t>("position_offset"),
                     .scale = host.get<bool>("scale_embeddings") ? std::sqrt(width) : 1,
                     .languages = host.get<bool>("language_embeddings"),
                     .span_labels = host.get<int32_t>("span_labels"),
                     .token_types = host.get<int32_t>("token_types"),
                     .dropout = host.get<double>("dropout")};
  if (host.get<bool>("embedding_norm")) spec.norm = read_norm(host);
  return spec;
}

HeadSpec read_head(const th::Host& host) {
  HeadSpec spec{.tied = host.get<bool>("tied"),
                .bias = host.get<bool>("head_bias"),
                .soft_cap = host.get<double>("logit_soft_cap")};
  if (host.get<bool>("scale_head")) spec.scale = 1 / std::sqrt(host.get<double>("width"));
  if (!host.get<bool>("head_transform")) return spec;
  const MlpSpec mlp = read_mlp(host);
  if (mlp.is_gated()) {
    throw th::OptionError("head_transform", "does not go with activation = 'swiglu' or 'geglu'");
  }
  spec.transform = HeadSpec::Transform{mlp.activation, mlp.bias, read_norm(host)};
  return spec;
}

StackSpec read_stack(const th::Host& host, bool causal) {
  const ResidualSpec residual = read_residual(host);
  StackSpec spec{.embedding = read_embedding(host),
                 .layers = {},
                 .layer_drop = {host.get<double>("layer_drop"), host.get<int32_t>("min_layers")},
                 .embedding_shortcuts = host.get<bool>("embedding_shortcuts"),
                 .head = read_head(host)};
  const int32_t layers = host.find<int32_t>(causal ? "decoder_layers" : "encoder_layers")
                             .value_or(host.get<int32_t>("layers"));
  for (int32_t i = 0; i < layers; ++i) {
    spec.layers.push_back({.residual = residual,
                           .attention = read_attention(host, causal, i),
                           .mlp = read_mlp(host)});
  }
  if (residual.kind != ResidualSpec::Kind::kPostNorm) spec.final_norm = read_norm(host);
  return spec;
}

// The decoder of an encoder-decoder. It leaves the span labels to the encoder.
StackSpec with_cross_attention(StackSpec decoder) {
  decoder.embedding.span_labels = 0;
  for (LayerSpec& layer : decoder.layers) {
    const AttentionSpec& own = layer.attention;
    layer.cross_attention = AttentionSpec{
        own.heads, own.bias, own.output_bias, own.dropout, {own.scores.scale, own.scores.soft_cap}};
  }
  return decoder;
}

SharingSpec read_sharing(const th::Host& host, int64_t decoder_layers) {
  const SharingSpec spec{.embeddings = host.get<bool>("shared_embeddings"),
                         .separate_decoders = host.get<bool>("separate_decoders"),
                         .decoder_layers = host.get<int32_t>("shared_decoder_layers")};
  if (spec.decoder_layers > 0 && !spec.separate_decoders) {
    throw th::OptionError("shared_decoder_layers", "needs separate_decoders = true");
  }
  if (spec.decoder_layers > decoder_layers) {
    throw th::OptionError("shared_decoder_layers",
                          "exceeds the decoder's " + std::to_string(decoder_layers) + " layers");
  }
  return spec;
}

LoraSpec read_lora(const th::Host& host) {
  const auto rank = host.get<int32_t>("lora_rank");
  return {.rank = rank,
          .scale = rank > 0 ? host.find<double>("lora_alpha").value_or(rank) / rank : 0,
          .dropout = host.get<double>("lora_dropout"),
          .is_fused = host.get<bool>("lora_fused"),
          .targets = host.get<std::vector<std::string>>("lora_targets")};
}

}  // namespace

ModelSpec read_spec(const th::Host& host, Sides sides) {
  ModelSpec spec{.width = host.get<int32_t>("width"),
                 .context = host.get<int32_t>("context"),
                 .lora = read_lora(host),
                 .init = {choice<InitSpec::Scheme>(host, "init_scheme", kInitSchemes),
                          host.get<double>("init_std"), host.get<bool>("zero_init_outputs")}};
  if (sides == Sides::kEncoder && host.get<int64_t>("sliding_window") > 0) {
    throw th::OptionError("sliding_window", "needs a decoder");
  }
  if (sides != Sides::kDecoder) spec.encoder = read_stack(host, /*causal=*/false);
  if (sides == Sides::kDecoder) spec.decoder = read_stack(host, /*causal=*/true);
  if (sides == Sides::kBoth) {
    if (spec.encoder && host.get<bool>("tied_encoder_head")) spec.encoder->head.tied = true;
    const StackSpec decoder = with_cross_attention(read_stack(host, /*causal=*/true));
    spec.sharing = read_sharing(host, std::ssize(decoder.layers));
    spec.decoder = decoder;
  }
  return spec;
}

std::vector<th_option> model_options(Sides sides, const char* presets) {
  using th::option;
  const bool both = sides == Sides::kBoth;
  std::vector<th_option> options{
      option("preset", TH_OPTION_STRING, nullptr, "Defaults for the other options", presets),
      option("family", TH_OPTION_STRING, nullptr,
             "The model_type that an export prefers; by default that of the pretrained model",
             families::model_types(), TH_OPTION_MUTABLE),
      option("layers", TH_OPTION_INT, "4", both ? "Layers on each side" : "Layers", kLayers),
      option("heads", TH_OPTION_INT, "4", "Attention heads", kHeads),
      option("kv_heads", TH_OPTION_INT, nullptr,
             "Heads of keys and values, for grouped queries; by default as many as `heads`",
             kHeads),
      option("head_size", TH_OPTION_INT, nullptr,
             "Channels of a head; by default the width over the heads", "[1, 65536]"),
      option("width", TH_OPTION_INT, "128", "Channels of a hidden state", "[1, 262144]"),
      option("ffn", TH_OPTION_INT, nullptr,
             "Channels inside the feed-forward network; by default 4 times the width",
             "[1, 4194304]"),
      option("context", TH_OPTION_INT, "256", "The most tokens in a sequence", "[1, 16777216]"),
      option("activation", TH_OPTION_STRING, both ? "'relu'" : "'gelu'",
             "The feed-forward network's activation; 'gelu' is the exact one, and 'relu2' is ReLU "
             "squared",
             kActivationNames),
      option("bias", TH_OPTION_BOOL, "true", "Biases in the linear maps and in LayerNorm"),
      option("attention_bias", TH_OPTION_STRING, nullptr,
             "Which of attention's linear maps have a bias; by default they follow `bias`",
             "none|qkv|all"),
      option("attention_scale", TH_OPTION_FLOAT, nullptr,
             "Multiplies attention's scores; by default one over the square root of the head size",
             kPositive),
      option("attention_soft_cap", TH_OPTION_FLOAT, "0.0",
             "Attention's scores are squashed by tanh to within this; 0 leaves them", kSoftCap),
      option("qk_norm", TH_OPTION_BOOL, "false",
             "Norms on each head's query and key in self-attention, as in Qwen3"),
      option("sliding_window", TH_OPTION_INT, "0",
             "A decoder's token attends to only this many tokens, itself included; 0 is all",
             "[0, 1e9]"),
      option("full_attention_layers", TH_OPTION_INT, "[]",
             "The layers, counted from 0, that `sliding_window` does not apply to", kSomeLayers,
             TH_OPTION_LIST),
      option("logit_soft_cap", TH_OPTION_FLOAT, "0.0",
             "The logits are squashed by tanh to within this; 0 leaves them", kSoftCap),
      option("scale_head", TH_OPTION_BOOL, "false",
             "Divide the head's input by the square root of the width, as in T5"),
      option("head_bias", TH_OPTION_BOOL, "false", "A bias for each token's logit"),
      option("head_transform", TH_OPTION_BOOL, "false",
             "A linear map, the activation and a norm before the head, as in BERT"),
      option("norm", TH_OPTION_STRING, "'layer'", "LayerNorm or RMSNorm", "layer|rms"),
      option("norm_eps", TH_OPTION_FLOAT, "1e-5", "Added to the variance in a norm", kPositive),
      option(
          "norm_position", TH_OPTION_STRING, "'pre'",
          "Norms before each sublayer, after each residual sum, or before and after each sublayer",
          "pre|post|sandwich"),
      option("embedding_norm", TH_OPTION_BOOL, "false", "A norm on the sum of the embeddings"),
      option("embedding_shortcuts", TH_OPTION_BOOL, "false",
             "Add the embeddings to each layer's input, times a learned gate that starts at 0"),
      option("parallel_residual", TH_OPTION_BOOL, "false",
             "Attention and the feed-forward network read the same input, as in GPT-NeoX"),
      option("positions", TH_OPTION_STRING, both ? "'sinusoidal'" : "'learned'",
             "How positions are encoded; 'sinusoidal' has all sines, then all cosines", kPositions),
      option("position_offset", TH_OPTION_INT, "0",
             "Unused rows at the start of the table of positions, as in RoBERTa", "[0, 1024]"),
      option("rotary_share", TH_OPTION_FLOAT, "1.0",
             "The share of a head that rotary positions turn", "(0, 1]"),
      option("rotary_base", TH_OPTION_FLOAT, "10000.0", "The base of the rotary frequencies",
             kPositive),
      option("rotary_scaling", TH_OPTION_TABLE, nullptr,
             "Stretches the rotary frequencies, with the keys of transformers' rope_scaling"),
      option("sliding_rotary_base", TH_OPTION_FLOAT, nullptr,
             "The rotary base of the layers with a window, which then have no scaling", kPositive),
      option("relative_buckets", TH_OPTION_INT, "32",
             "Buckets of distances for positions = 'relative', as in T5", "[4, 65536]"),
      option("relative_distance", TH_OPTION_INT, "128", "The distance of the last such bucket",
             "[1, 65536]"),
      option("scale_embeddings", TH_OPTION_BOOL, both ? "true" : "false",
             "Multiply token embeddings by the square root of the width"),
      option("language_embeddings", TH_OPTION_BOOL, "false",
             "Add an embedding of each token's language"),
      option("span_labels", TH_OPTION_INT, "0",
             "Add an embedding of the column 'spans', whose labels are below this", kTableRows),
      option("ignore_spans", TH_OPTION_BOOL, "false",
             "Without `span_labels`, pass over the column 'spans' and do not refuse it", nullptr,
             TH_OPTION_MUTABLE),
      option("token_types", TH_OPTION_INT, "0",
             "Rows in BERT's table of token types, of which every token gets the first",
             kTableRows),
      option("tied", TH_OPTION_BOOL, "true", "The head uses the table of token embeddings"),
      option("dropout", TH_OPTION_FLOAT, "0.0", "On the embeddings and on each sublayer's output",
             kRate),
      option("attention_dropout", TH_OPTION_FLOAT, "0.0", "On the attention weights", kRate),
      option("activation_dropout", TH_OPTION_FLOAT, "0.0", "Inside the feed-forward network",
             kRate),
      option("layer_drop", TH_OPTION_FLOAT, "0.0", "The chance that a training step skips a layer",
             kRate),
      option("min_layers", TH_OPTION_INT, "2", "Layers that `layer_drop` always leaves",
             kSomeLayers),
      option("lora_rank", TH_OPTION_INT, "0",
             "Train only low-rank adapters (LoRA) of this rank; 0 trains the weights",
             "[0, 65536]"),
      option("lora_alpha", TH_OPTION_FLOAT, nullptr,
             "An adapter is scaled by this over its rank; by default the rank", kPositive),
      option("lora_dropout", TH_OPTION_FLOAT, "0.0", "On each adapter's input", kRate),
      option("lora_targets", TH_OPTION_STRING, "['attention', 'cross', 'mlp']",
             "The linear maps that get an adapter: those sublayers, all-linear, or transformers' "
             "names such as q_proj",
             nullptr, TH_OPTION_LIST),
      option("lora_fused", TH_OPTION_BOOL, "false",
             "One adapter for queries, keys and values, and one for both up projections, as in "
             "GPT-2 and Phi-3"),
      option("init_scheme", TH_OPTION_STRING, both ? "'fan_in'" : "'gpt2'",
             "How new weights are drawn", kInitSchemes),
      option("init_std", TH_OPTION_FLOAT, "0.02", "The standard deviation of the scheme 'gpt2'",
             kPositive),
      option("zero_init_outputs", TH_OPTION_BOOL, "false",
             "Each sublayer's output projection starts at zero, whatever the scheme"),
  };
  if (!both) return options;
  options.insert(
      options.end(),
      {option("encoder_layers", TH_OPTION_INT, nullptr, "By default `layers`", kLayers),
       option("decoder_layers", TH_OPTION_INT, nullptr, "By default `layers`", kLayers),
       option("shared_embeddings", TH_OPTION_BOOL, "true",
              "Both sides use one table of token embeddings"),
       option("tied_encoder_head", TH_OPTION_BOOL, "false",
              "The encoder's head, which only mlm uses, is tied even if `tied` is false"),
       option("decoder_start_token", TH_OPTION_BOOL, "false",
              "The decoder reads a start token before the target language's, as in M2M100"),
       option("separate_decoders", TH_OPTION_BOOL, "false", "A decoder for each language"),
       option("shared_decoder_layers", TH_OPTION_INT, "0",
              "Separate decoders share the self-attention of this many first layers",
              kSomeLayers)});
  return options;
}

}  // namespace models
