#include "models/architecture.hpp"

namespace models {
namespace {

// Each list is in the order of its enum.
constexpr const char* kActivations = "gelu|gelu_tanh|relu|swiglu";
constexpr const char* kPositions = "learned|sinusoidal|sinusoidal_interleaved|rotary|none";
constexpr const char* kInitialisers = "gpt2|neox|xavier|fan_in";

constexpr const char* kCount = "[1, inf)";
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
      norm{host.get<std::string>("norm") == "layer", host.get<double>("norm_eps")},
      post_norm(host.get<std::string>("norm_position") == "post"),
      embedding_norm(host.get<bool>("embedding_norm")),
      parallel_residual(host.get<bool>("parallel_residual")),
      positions(choice<Positions>(host, "positions", kPositions)),
      rotary_pairs(static_cast<int64_t>(host.get<double>("rotary_share") *
                                        static_cast<double>(heads.size) / 2)),
      rotary_base(host.get<double>("rotary_base")),
      scale_embeddings(host.get<bool>("scale_embeddings")),
      language_embeddings(host.get<bool>("language_embeddings")),
      span_labels(host.get<int32_t>("span_labels")),
      tied(host.get<bool>("tied")),
      dropout(host.get<double>("dropout")),
      attention_dropout(host.get<double>("attention_dropout")),
      layer_drop(host.get<double>("layer_drop")),
      min_layers(host.get<int32_t>("min_layers")),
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

std::vector<th_option> architecture_options(Sides sides, const char* presets) {
  using th::option;
  const bool both = sides == Sides::kBoth;
  std::vector<th_option> options{
      option("preset", TH_OPTION_STRING, nullptr, "Defaults for the other options", presets),
      option("layers", TH_OPTION_INT, "4", both ? "Layers on each side" : "Layers", kCount),
      option("heads", TH_OPTION_INT, "4", "Attention heads", kCount),
      option("kv_heads", TH_OPTION_INT, nullptr,
             "Heads of keys and values, for grouped queries; by default as many as `heads`",
             kCount),
      option("width", TH_OPTION_INT, "128", "Channels of a hidden state", kCount),
      option("ffn", TH_OPTION_INT, nullptr,
             "Channels inside the feed-forward network; by default 4 times the width", kCount),
      option("context", TH_OPTION_INT, "256", "The most tokens in a sequence", kCount),
      option("activation", TH_OPTION_STRING, both ? "'relu'" : "'gelu'",
             "The feed-forward network's activation; 'gelu' is the exact one", kActivations),
      option("bias", TH_OPTION_BOOL, "true", "Biases in the linear maps and in LayerNorm"),
      option("head_bias", TH_OPTION_BOOL, "false", "A bias for each token's logit"),
      option("norm", TH_OPTION_STRING, "'layer'", "LayerNorm or RMSNorm", "layer|rms"),
      option("norm_eps", TH_OPTION_FLOAT, "1e-5", "Added to the variance in a norm", kPositive),
      option("norm_position", TH_OPTION_STRING, "'pre'",
             "Norms before each sublayer and at the end, or after each residual sum", "pre|post"),
      option("embedding_norm", TH_OPTION_BOOL, "false", "A norm on the sum of the embeddings"),
      option("parallel_residual", TH_OPTION_BOOL, "false",
             "Attention and the feed-forward network read the same input, as in GPT-NeoX"),
      option("positions", TH_OPTION_STRING, both ? "'sinusoidal'" : "'learned'",
             "How positions are encoded; 'sinusoidal' has all sines, then all cosines", kPositions),
      option("rotary_share", TH_OPTION_FLOAT, "1.0",
             "The share of a head that rotary positions turn", "(0, 1]"),
      option("rotary_base", TH_OPTION_FLOAT, "10000.0", "The base of the rotary frequencies",
             kPositive),
      option("scale_embeddings", TH_OPTION_BOOL, both ? "true" : "false",
             "Multiply token embeddings by the square root of the width"),
      option("language_embeddings", TH_OPTION_BOOL, "false",
             "Add an embedding of each token's language"),
      option("span_labels", TH_OPTION_INT, "0",
             "Add an embedding of the column 'spans', whose labels are below this", "[0, inf)"),
      option("tied", TH_OPTION_BOOL, "true", "The head uses the table of token embeddings"),
      option("dropout", TH_OPTION_FLOAT, "0.0", "On the embeddings and on each sublayer's output",
             kRate),
      option("attention_dropout", TH_OPTION_FLOAT, "0.0", "On the attention weights", kRate),
      option("layer_drop", TH_OPTION_FLOAT, "0.0", "The chance that a training step skips a layer",
             kRate),
      option("min_layers", TH_OPTION_INT, "2", "Layers that `layer_drop` always leaves",
             "[0, inf)"),
      option("init_scheme", TH_OPTION_STRING, both ? "'fan_in'" : "'gpt2'",
             "How new weights are drawn", kInitialisers),
      option("init_std", TH_OPTION_FLOAT, "0.02", "The standard deviation of the scheme 'gpt2'",
             kPositive),
  };
  if (!both) return options;
  options.insert(
      options.end(),
      {option("encoder_layers", TH_OPTION_INT, nullptr, "By default `layers`", kCount),
       option("decoder_layers", TH_OPTION_INT, nullptr, "By default `layers`", kCount),
       option("shared_embeddings", TH_OPTION_BOOL, "true",
              "Both sides use one table of token embeddings"),
       option("separate_decoders", TH_OPTION_BOOL, "false", "A decoder for each language"),
       option("shared_decoder_layers", TH_OPTION_INT, "0",
              "Separate decoders share the self-attention of this many first layers", "[0, inf)")});
  return options;
}

}  // namespace models
