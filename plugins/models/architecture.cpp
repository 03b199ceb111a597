#include "models/architecture.hpp"

namespace models {
namespace {

// Each list is in the order of its enum.
constexpr const char* kActivations = "gelu|gelu_tanh|relu|silu|swiglu";
constexpr const char* kPositions = "learned|sinusoidal|sinusoidal_interleaved|rotary|none";
constexpr const char* kInitialisers = "gpt2|neox|xavier|fan_in";

// The upper bounds are far above any real model's sizes, and catch slips of the finger.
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

Heads read_heads(const th::Host& host) {
  const auto width = host.get<int32_t>("width");
  const auto count = host.get<int32_t>("heads");
  const int32_t kv_count = host.find<int32_t>("kv_heads").value_or(count);
  if (width % count != 0) {
    throw th::OptionError("heads", "must divide the width of " + std::to_string(width));
  }
  if (count % kv_count != 0) {
    throw th::OptionError("kv_heads", "must divide the " + std::to_string(count) + " heads");
  }
  return {count, kv_count, width / count};
}

void check(const Architecture& form) {
  if (form.positions == Positions::kRotary && form.rotary_pairs == 0) {
    throw th::OptionError("rotary_share", "leaves no pair of channels to turn in a head of " +
                                              std::to_string(form.heads.size));
  }
  if (form.position_offset > 0 && form.positions != Positions::kLearned) {
    throw th::OptionError("position_offset", "needs positions = 'learned'");
  }
  if (form.head_transform && form.activation == Activation::kSwiglu) {
    throw th::OptionError("head_transform", "does not go with activation = 'swiglu'");
  }
  if (form.parallel_residual && form.post_norm) {
    throw th::OptionError("parallel_residual", "needs norm_position = 'pre'");
  }
  if (form.shared_decoder_layers > 0 && !form.separate_decoders) {
    throw th::OptionError("shared_decoder_layers", "needs separate_decoders = true");
  }
  if (form.shared_decoder_layers > form.decoder_layers) {
    throw th::OptionError(
        "shared_decoder_layers",
        "exceeds the decoder's " + std::to_string(form.decoder_layers) + " layers");
  }
}

}  // namespace

Architecture::Architecture(const th::Host& host, Sides sides)
    : width(host.get<int32_t>("width")),
      heads(read_heads(host)),
      own_heads(heads),
      ffn(host.find<int64_t>("ffn").value_or(4 * width)),
      context(host.get<int32_t>("context")),
      activation(choice<Activation>(host, "activation", kActivations)),
      bias(host.get<bool>("bias")),
      head_bias(host.get<bool>("head_bias")),
      head_transform(host.get<bool>("head_transform")),
      norm{host.get<std::string>("norm") == "layer", host.get<double>("norm_eps")},
      post_norm(host.get<std::string>("norm_position") == "post"),
      embedding_norm(host.get<bool>("embedding_norm")),
      parallel_residual(host.get<bool>("parallel_residual")),
      positions(choice<Positions>(host, "positions", kPositions)),
      position_offset(host.get<int32_t>("position_offset")),
      rotary_pairs(static_cast<int64_t>(host.get<double>("rotary_share") *
                                        static_cast<double>(heads.size) / 2)),
      rotary_base(host.get<double>("rotary_base")),
      scale_embeddings(host.get<bool>("scale_embeddings")),
      language_embeddings(host.get<bool>("language_embeddings")),
      span_labels(host.get<int32_t>("span_labels")),
      token_types(host.get<int32_t>("token_types")),
      tied(host.get<bool>("tied")),
      dropout(host.get<double>("dropout")),
      attention_dropout(host.get<double>("attention_dropout")),
      layer_drop(host.get<double>("layer_drop")),
      min_layers(host.get<int32_t>("min_layers")),
      lora_rank(host.get<int32_t>("lora_rank")),
      lora_targets(host.get<std::vector<std::string>>("lora_targets")),
      init(choice<Initialiser>(host, "init_scheme", kInitialisers)),
      init_std(host.get<double>("init_std")) {
  const auto layers = host.get<int32_t>("layers");
  if (sides != Sides::kDecoder) {
    encoder_layers = host.find<int32_t>("encoder_layers").value_or(layers);
  }
  if (sides != Sides::kEncoder) {
    decoder_layers = host.find<int32_t>("decoder_layers").value_or(layers);
  }
  if (sides == Sides::kBoth) {
    shared_embeddings = host.get<bool>("shared_embeddings");
    separate_decoders = host.get<bool>("separate_decoders");
    shared_decoder_layers = host.get<int32_t>("shared_decoder_layers");
  }
  if (lora_rank > 0) {
    const auto rank = static_cast<double>(lora_rank);
    lora_scale = host.find<double>("lora_alpha").value_or(rank) / rank;
  }
  check(*this);
}

void Architecture::divide(int32_t rank, int32_t ranks) {
  const auto refuse = [&](const char* option, int64_t value, const char* rule) {
    throw th::OptionError(option, "is " + std::to_string(value) + ", and must be " + rule +
                                      " the " + std::to_string(ranks) +
                                      " ranks of parallel.tensor");
  };
  if (heads.count % ranks != 0) refuse("heads", heads.count, "a multiple of");
  if (heads.kv_count % ranks != 0) refuse("kv_heads", heads.kv_count, "a multiple of");
  if (ffn < ranks) refuse("ffn", ffn, "at least");
  own_heads = {.count = heads.count / ranks,
               .kv_count = heads.kv_count / ranks,
               .size = heads.size,
               .first = heads.count / ranks * rank};
}

// Products are counted in multiplications, and causal attention as half a square.
double Architecture::flops(const th_batch& batch, size_t labels, int64_t vocab_size) const {
  const auto length = [](const th_pack* pack, size_t sequence) -> int64_t {
    return pack->offsets[sequence + 1] - pack->offsets[sequence];
  };
  const int64_t sides = 2 * width * width;  // To the queries, and from the heads.
  const int64_t keys_values = 2 * width * heads.kv_width();
  const int64_t layer =
      sides + keys_values + width * ffn * (activation == Activation::kSwiglu ? 3 : 2);
  int64_t with_weights =
      static_cast<int64_t>(labels) * width * (vocab_size + (head_transform ? width : 0));
  int64_t pairs = 0;
  for (size_t i = 0; batch.bidirectional != nullptr && i < batch.bidirectional->sequence_count;
       ++i) {
    const int64_t tokens = length(batch.bidirectional, i);
    with_weights += tokens * (encoder_layers * layer +
                              (batch.causal != nullptr ? decoder_layers * keys_values : 0));
    pairs += encoder_layers * tokens * tokens;
  }
  for (size_t i = 0; batch.causal != nullptr && i < batch.causal->sequence_count; ++i) {
    const int64_t tokens = length(batch.causal, i);
    const int64_t source =
        batch.bidirectional != nullptr ? length(batch.bidirectional, batch.sources[i]) : 0;
    with_weights += decoder_layers * tokens * (layer + (source > 0 ? sides : 0));
    pairs += decoder_layers * (tokens * (tokens + 1) / 2 + tokens * source);
  }
  // Backward takes a product for each factor that is trained.
  const double passes = lora_rank > 0 ? 2 : 3;
  return 2 *
         (passes * static_cast<double>(with_weights) + 3 * static_cast<double>(2 * width * pairs));
}

std::vector<th_option> architecture_options(Sides sides, const char* presets) {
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
             "The feed-forward network's activation; 'gelu' is the exact one", kActivations),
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
             "How new weights are drawn", kInitialisers),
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
