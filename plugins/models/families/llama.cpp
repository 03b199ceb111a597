// Llama: RMSNorm, rotary positions, SwiGLU and grouped-query attention.
#include "models/families/family.hpp"

namespace models::families {

Family llama() {
  const std::string defaults = R"(
positions = "rotary"
norm = "rms"
activation = "swiglu"
bias = false
tied = false
init_scheme = "neox"
)";
  const std::string presets = "[llama]" + defaults + R"(
[tiny_LLaMA_1b]
layers = 22
heads = 32
kv_heads = 4
width = 2048
ffn = 5632
context = 2048)" + defaults;
  const std::string layer = "model.layers.{}.";
  const std::string self = layer + "self_attn.";
  return {
      .sides = Sides::kDecoder,
      .presets = presets,
      .model_type = "llama",
      .architecture = "LlamaForCausalLM",
      .components = gpt2_components({{"norm", "rms"},
                                     {"activation", "swiglu"},
                                     {"positions", "rotary"},
                                     {"rotary_share", 1}}),
      .settings = {{"layers", {"num_hidden_layers"}, 32},
                   {"heads", {"num_attention_heads"}, 32},
                   {"kv_heads", {"num_key_value_heads"}, nullptr},
                   {"width", {"hidden_size"}, 4096},
                   {"ffn", {"intermediate_size"}, 11008},
                   {"context", {"max_position_embeddings"}, 2048},
                   {"norm_eps", {"rms_norm_eps"}, 1e-6},
                   {"rotary_base", {"rope_theta"}, 10000.0},
                   {"bias", {"attention_bias", "mlp_bias"}, false},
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
      .sequence_classifier = last_token_classifier("LlamaForSequenceClassification"),
      .token_classifier = {"LlamaForTokenClassification", "score"},
  };
}

}  // namespace models::families
