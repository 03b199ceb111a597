#include "models/options.hpp"

#include <cmath>

namespace models {
namespace {

// Each list is in the order of its enum.
constexpr const char* kActivationNames = "gelu|gelu_tanh|relu|silu|swiglu";
constexpr const char* kInitSchemes = "gpt2|neox|xavier|fan_in";

constexpr const char* kPositions = "learned|sinusoidal|sinusoidal_interleaved|rotary|none";

// The upper bounds are far above any real model's sizes, and only catch typing mistakes.
constexpr const char* kLayers = "[1, 4096]";
constexpr const char* kSomeLayers = "[0, 4096]";
constexpr const char* kHeads = "[1, 65536]";
constexpr const char* kTableRows = "[0, 1e6]";
constexpr const char* kRate = "[0, 1)";
constexpr const char* kPositive = "(0, inf)";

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

AttentionSpec read_attention(const th::Host& host) {
  const auto width = host.get<int32_t>("width");
  const auto heads = host.get<int32_t>("heads");
  const int32_t kv_heads = host.find<int32_t>("kv_heads").value_or(heads);
  if (width % heads != 0) {
    throw th::OptionError("heads", "must divide the width of " + std::to_string(width));
  }
  if (heads % kv_heads != 0) {
    throw th::OptionError("kv_heads", "must divide the " + std::to_string(heads) + " heads");
  }
  const int32_t head_size = width / heads;
  AttentionSpec spec{.heads = {.count = heads, .kv_count = kv_heads, .size = head_size},
                     .bias = host.get<bool>("bias"),
                     .dropout = host.get<double>("attention_dropout")};
  if (host.get<std::string>("positions") != "rotary") return spec;
  const auto pairs = static_cast<int64_t>(host.get<double>("rotary_share") * head_size / 2);
  if (pairs == 0) {
    throw th::OptionError("rotary_share", "leaves no pair of channels to turn in a head of " +
                                              std::to_string(head_size));
  }
  spec.rotary = RotarySpec{.pairs = pairs, .base = host.get<double>("rotary_base")};
  return spec;
}

MlpSpec read_mlp(const th::Host& host) {
  return {.hidden_size = host.find<int64_t>("ffn").value_or(4 * host.get<int64_t>("width")),
          .activation = choice<Activation>(host, "activation", kActivationNames),
          .bias = host.get<bool>("bias")};
}

ResidualSpec read_residual(const th::Host& host) {
  using enum ResidualSpec::Kind;
  ResidualSpec spec{.kind = host.get<std::string>("norm_position") == "post" ? kPostNorm : kPreNorm,
                    .norm = read_norm(host),
                    .dropout = host.get<double>("dropout")};
  if (!host.get<bool>("parallel_residual")) return spec;
  if (spec.kind == kPostNorm) {
    throw th::OptionError("parallel_residual", "needs norm_position = 'pre'");
  }
  spec.kind = kParallel;
  return spec;
}

EmbeddingSpec::Positions read_positions(const th::Host& host) {
  using enum EmbeddingSpec::Positions;
  const auto name = host.get<std::string>("positions");
  if (name == "learned") return kLearned;
  if (host.get<int32_t>("position_offset") > 0) {
    throw th::OptionError("position_offset", "needs positions = 'learned'");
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
  HeadSpec spec{.tied = host.get<bool>("tied"), .bias = host.get<bool>("head_bias")};
  if (!host.get<bool>("head_transform")) return spec;
  const MlpSpec mlp = read_mlp(host);
  if (mlp.is_gated()) {
    throw th::OptionError("head_transform", "does not go with activation = 'swiglu'");
  }
  spec.transform = HeadSpec::Transform{mlp.activation, mlp.bias, read_norm(host)};
  return spec;
}

// `depth` is the option that overrides `layers` for this stack.
StackSpec read_stack(const th::Host& host, const char* depth) {
  const LayerSpec layer{
      .residual = read_residual(host), .attention = read_attention(host), .mlp = read_mlp(host)};
  const int32_t layers = host.find<int32_t>(depth).value_or(host.get<int32_t>("layers"));
  StackSpec spec{.embedding = read_embedding(host),
                 .layers = std::vector(layers, layer),
                 .layer_drop = {host.get<double>("layer_drop"), host.get<int32_t>("min_layers")},
                 .head = read_head(host)};
  if (layer.residual.kind != ResidualSpec::Kind::kPostNorm) spec.final_norm = read_norm(host);
  return spec;
}

// The decoder of an encoder-decoder. It leaves the span labels to the encoder.
StackSpec with_cross_attention(StackSpec decoder) {
  decoder.embedding.span_labels = 0;
  for (LayerSpec& layer : decoder.layers) {
    layer.cross_attention.emplace(layer.attention).rotary.reset();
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
          .targets = host.get<std::vector<std::string>>("lora_targets")};
}

}  // namespace

ModelSpec read_spec(const th::Host& host, Sides sides) {
  ModelSpec spec{.width = host.get<int32_t>("width"),
                 .context = host.get<int32_t>("context"),
                 .lora = read_lora(host),
                 .init = {choice<InitSpec::Scheme>(host, "init_scheme", kInitSchemes),
                          host.get<double>("init_std")}};
  if (sides != Sides::kDecoder) spec.encoder = read_stack(host, "encoder_layers");
  if (sides == Sides::kDecoder) spec.decoder = read_stack(host, "decoder_layers");
  if (sides == Sides::kBoth) {
    const StackSpec decoder = with_cross_attention(read_stack(host, "decoder_layers"));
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
      option("layers", TH_OPTION_INT, "4", both ? "Layers on each side" : "Layers", kLayers),
      option("heads", TH_OPTION_INT, "4", "Attention heads", kHeads),
      option("kv_heads", TH_OPTION_INT, nullptr,
             "Heads of keys and values, for grouped queries; by default as many as `heads`",
             kHeads),
      option("width", TH_OPTION_INT, "128", "Channels of a hidden state", "[1, 262144]"),
      option("ffn", TH_OPTION_INT, nullptr,
             "Channels inside the feed-forward network; by default 4 times the width",
             "[1, 4194304]"),
      option("context", TH_OPTION_INT, "256", "The most tokens in a sequence", "[1, 16777216]"),
      option("activation", TH_OPTION_STRING, both ? "'relu'" : "'gelu'",
             "The feed-forward network's activation; 'gelu' is the exact one", kActivationNames),
      option("bias", TH_OPTION_BOOL, "true", "Biases in the linear maps and in LayerNorm"),
      option("head_bias", TH_OPTION_BOOL, "false", "A bias for each token's logit"),
      option("head_transform", TH_OPTION_BOOL, "false",
             "A linear map, the activation and a norm before the head, as in BERT"),
      option("norm", TH_OPTION_STRING, "'layer'", "LayerNorm or RMSNorm", "layer|rms"),
      option("norm_eps", TH_OPTION_FLOAT, "1e-5", "Added to the variance in a norm", kPositive),
      option("norm_position", TH_OPTION_STRING, "'pre'",
             "Norms before each sublayer and at the end, or after each residual sum", "pre|post"),
      option("embedding_norm", TH_OPTION_BOOL, "false", "A norm on the sum of the embeddings"),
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
      option("layer_drop", TH_OPTION_FLOAT, "0.0", "The chance that a training step skips a layer",
             kRate),
      option("min_layers", TH_OPTION_INT, "2", "Layers that `layer_drop` always leaves",
             kSomeLayers),
      option("lora_rank", TH_OPTION_INT, "0",
             "Train only low-rank adapters (LoRA) of this rank; 0 trains the weights",
             "[0, 65536]"),
      option("lora_alpha", TH_OPTION_FLOAT, nullptr,
             "An adapter is scaled by this over its rank; by default the rank", kPositive),
      option("lora_targets", TH_OPTION_STRING, "['attention', 'cross', 'mlp']",
             "The sublayers whose linear maps get an adapter", "attention|cross|mlp",
             TH_OPTION_LIST),
      option("init_scheme", TH_OPTION_STRING, both ? "'fan_in'" : "'gpt2'",
             "How new weights are drawn", kInitSchemes),
      option("init_std", TH_OPTION_FLOAT, "0.02", "The standard deviation of the scheme 'gpt2'",
             kPositive),
  };
  if (!both) return options;
  options.insert(
      options.end(),
      {option("encoder_layers", TH_OPTION_INT, nullptr, "By default `layers`", kLayers),
       option("decoder_layers", TH_OPTION_INT, nullptr, "By default `layers`", kLayers),
       option("shared_embeddings", TH_OPTION_BOOL, "true",
              "Both sides use one table of token embeddings"),
       option("separate_decoders", TH_OPTION_BOOL, "false", "A decoder for each language"),
       option("shared_decoder_layers", TH_OPTION_INT, "0",
              "Separate decoders share the self-attention of this many first layers",
              kSomeLayers)});
  return options;
}

}  // namespace models
