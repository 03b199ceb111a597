// Llama: RMSNorm, rotary positions, SwiGLU and grouped-query attention.
#include "models/families/settings.hpp"

namespace models::families {

Family llama_like(const std::string& model_type, const std::string& name) {
  const std::string layer = "model.layers.{}.";
  const std::string self = layer + "self_attn.";
  return {
      .sides = Sides::kDecoder,
      .model_type = model_type,
      .architecture = name + "ForCausalLM",
      .components = gpt2_components({{"norm", "rms"},
                                     {"activation", "swiglu"},
                                     {"bias", false},
                                     {"positions", "rotary"},
                                     {"rotary_share", 1}}),
      .settings = {{"layers", {"num_hidden_layers"}, 32},
                   {"heads", {"num_attention_heads"}, 32},
                   {"kv_heads", {"num_key_value_heads"}, nullptr},
                   {"head_size", {"head_dim"}, nullptr},
                   {"width", {"hidden_size"}, 4096},
                   {"ffn", {"intermediate_size"}, 11008},
                   {"context", {"max_position_embeddings"}, 2048},
                   {"norm_eps", {"rms_norm_eps"}, 1e-6},
                   {"rotary_base", {"rope_theta"}, 10000.0},
                   {"rotary_scaling", {"rope_scaling"}, nullptr},
                   {"tied", {"tie_word_embeddings"}, false},
                   {"attention_dropout", {"attention_dropout"}, 0.0}},
      .fixed = {{"hidden_act", "silu"}, {"partial_rotary_factor", 1.0}},
      .prefix = "model.",
      .tied = {"model.embed_tokens.weight", "lm_head.weight"},
      .modules = {{"decoder.tokens", {"model.embed_tokens"}},
                  {"decoder.layers.{}.attention_norm", {layer + "input_layernorm"}},
                  {"decoder.layers.{}.attention.qkv",
                   {self + "q_proj", self + "k_proj", self + "v_proj"}},
                  {"decoder.layers.{}.attention.out", {self + "o_proj"}},
                  {"decoder.layers.{}.mlp_norm", {layer + "post_attention_layernorm"}},
                  {"decoder.layers.{}.mlp.up", {layer + "mlp.gate_proj", layer + "mlp.up_proj"}},
                  {"decoder.layers.{}.mlp.down", {layer + "mlp.down_proj"}},
                  {"decoder.final_norm", {"model.norm"}},
                  {"decoder.head", {"lm_head"}}},
      .sequence_classifier = last_token_classifier(name + "ForSequenceClassification"),
      .token_classifier = {name + "ForTokenClassification", "score"},
  };
}

Family with_qk_norms(Family family, Layout layout) {
  const std::string ours = "decoder.layers.{}.attention.";
  const std::string theirs = "model.layers.{}.self_attn.";
  family.components["qk_norm"] = true;
  family.modules.push_back({ours + "query_norm", {theirs + "q_norm"}, layout});
  family.modules.push_back({ours + "key_norm", {theirs + "k_norm"}, layout});
  return family;
}

Family llama() {
  Family family = llama_like("llama", "Llama");
  const std::string defaults = R"(
positions = "rotary"
norm = "rms"
activation = "swiglu"
bias = false
tied = false
init_scheme = "neox"
)";
  family.presets = "[llama]" + defaults + R"(
[tiny_LLaMA_1b]
layers = 22
heads = 32
kv_heads = 4
width = 2048
ffn = 5632
context = 2048)" + defaults;
  family.settings.push_back({"bias", {"mlp_bias"}, false});
  family.conversions = {attention_bias()};
  return family;
}

}  // namespace models::families
