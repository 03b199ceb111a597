// T5 and Flan-T5: a pre-norm encoder-decoder with RMSNorm, a relative position bias, unscaled
// attention and no other biases. Flan-T5 has GeGLU and an untied head.
#include "models/families/settings.hpp"

namespace models::families {
namespace {

// Each activation here, with its feed_forward_proj and its dense_act_fn.
constexpr std::array kFeedForwards{std::array{"relu", "relu", "relu"},
                                   std::array{"gelu", "gelu", "gelu"},
                                   std::array{"gelu_tanh", "gelu_new", "gelu_new"},
                                   std::array{"silu", "silu", "silu"},
                                   std::array{"geglu", "gated-gelu", "gelu_new"},
                                   std::array{"swiglu", "gated-silu", "silu"}};

void read_activation(const Json& config, Json& options) {
  const Json kind = value_in(config, "feed_forward_proj", "relu");
  for (const auto& [ours, theirs, function] : kFeedForwards) {
    if (kind != theirs) continue;
    const Json implied{{"dense_act_fn", function},
                       {"is_gated_act", std::string_view(theirs).starts_with("gated")}};
    for (const auto& [key, value] : implied.items()) {
      if (value_in(config, key, value) != value) refuse(key, config[key]);
    }
    options["activation"] = ours;
    return;
  }
  refuse("feed_forward_proj", kind);
}

void write_activation(const Json& options, Json& config) {
  for (const auto& [ours, theirs, function] : kFeedForwards) {
    if (options["activation"] == ours) config["feed_forward_proj"] = theirs;
  }
}

void normalize_t5(Json& config) {
  const auto default_to = [&](const char* key, const char* other, const Json& fallback) {
    config[key] = value_in(config, key, value_in(config, other, fallback));
  };
  default_to("num_decoder_layers", "num_layers", 6);
  default_to("scale_decoder_outputs", "tie_word_embeddings", true);
  // The token classifier, which has only the encoder, saves it as false.
  config.erase("is_encoder_decoder");
}

void add_layers(const std::string& side, std::vector<Module>& modules) {
  const std::string ours = side + ".layers.{}.";
  const std::string layer = side + ".block.{}.layer.";
  const std::string self = layer + "0.SelfAttention.";
  const std::string cross = layer + "1.EncDecAttention.";
  const std::string last = layer + (side == "encoder" ? "1." : "2.");
  const std::string mlp = last + "DenseReluDense.";
  modules.insert(modules.end(),
                 {{ours + "attention_norm", {layer + "0.layer_norm"}},
                  {ours + "attention.qkv", {self + "q", self + "k", self + "v"}},
                  {ours + "attention.out", {self + "o"}},
                  {ours + "attention.position_bias", {self + "relative_attention_bias"}},
                  {ours + "cross_norm", {layer + "1.layer_norm"}},
                  {ours + "cross.query", {cross + "q"}},
                  {ours + "cross.key_value", {cross + "k", cross + "v"}},
                  {ours + "cross.out", {cross + "o"}},
                  {ours + "mlp_norm", {last + "layer_norm"}},
                  {ours + "mlp.up", {mlp + "wi"}},
                  {ours + "mlp.up", {mlp + "wi_0", mlp + "wi_1"}},
                  {ours + "mlp.down", {mlp + "wo"}},
                  {side + ".final_norm", {side + ".final_layer_norm"}}});
}

}  // namespace

Family t5() {
  Family family{
      .sides = Sides::kBoth,
      .model_type = "t5",
      .architecture = "T5ForConditionalGeneration",
      .components = gpt2_components({{"norm", "rms"},
                                     {"bias", false},
                                     {"positions", "relative"},
                                     {"attention_scale", 1.0},
                                     {"shared_embeddings", true},
                                     {"tied_encoder_head", true},
                                     {"separate_decoders", false}}),
      // An export writes the last option that a key has.
      .settings = {{"encoder_layers", {"num_layers"}, 6},
                   {"decoder_layers", {"num_decoder_layers"}, 6},
                   {"heads", {"num_heads"}, 8},
                   {"head_size", {"d_kv"}, 64},
                   {"width", {"d_model"}, 512},
                   {"ffn", {"d_ff"}, 2048},
                   {"context", {"n_positions"}, 512},
                   {"norm_eps", {"layer_norm_epsilon"}, 1e-6},
                   {"relative_buckets", {"relative_attention_num_buckets"}, 32},
                   {"relative_distance", {"relative_attention_max_distance"}, 128},
                   {"tied", {"tie_word_embeddings"}, true},
                   {"scale_head", {"scale_decoder_outputs"}, true},
                   {"attention_dropout", {"dropout_rate"}, 0.1},
                   {"activation_dropout", {"dropout_rate"}, 0.1},
                   {"dropout", {"dropout_rate"}, 0.1}},
      .aliases = {{"hidden_size", "d_model"},
                  {"num_attention_heads", "num_heads"},
                  {"num_hidden_layers", "num_layers"},
                  {"head_dim", "d_kv"}},
      .normalize = normalize_t5,
      .conversions = {{read_activation, write_activation}},
      .fixed = {{"is_encoder_decoder", true}},
      .tied = {"shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight",
               "lm_head.weight"},
      .modules = {{"encoder.tokens", {"shared"}}, {"decoder.head", {"lm_head"}}},
      .sequence_classifier = {.architecture = "T5ForSequenceClassification",
                              .output = "classification_head.out_proj",
                              .drops_input = true,
                              .activation = TH_DENSE_TANH,
                              .dense = "classification_head.dense",
                              .dropout = 0,
                              .omitted = {"lm_head."},
                              .prefix = "transformer."},
      .token_classifier = {.architecture = "T5ForTokenClassification",
                           .output = "classifier",
                           .omitted = {"lm_head.", "decoder."},
                           .prefix = "transformer."},
  };
  for (const char* side : {"encoder", "decoder"}) add_layers(side, family.modules);
  return family;
}

}  // namespace models::families
