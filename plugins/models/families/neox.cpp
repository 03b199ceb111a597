// GPT-NeoX and Pythia: rotary positions on a part of each head, and a parallel residual.
#include "models/families/family.hpp"

namespace models::families {

Family neox() {
  const std::string defaults = R"(
positions = "rotary"
rotary_share = 0.25
parallel_residual = true
tied = false
init_scheme = "neox"
)";
  const std::string presets = "[neox]" + defaults + R"(
[pythia-14m]
layers = 6
heads = 4
width = 128
context = 512)" + defaults + R"(
[pythia-70m]
layers = 6
heads = 8
width = 512
context = 2048)" + defaults;
  const std::string layer = "gpt_neox.layers.{}.";
  return {
      .sides = Sides::kDecoder,
      .presets = presets,
      .model_type = "gpt_neox",
      .architecture = "GPTNeoXForCausalLM",
      .components = gpt2_components({{"positions", "rotary"}}),
      .settings = {{"layers", {"num_hidden_layers"}, 44},
                   {"heads", {"num_attention_heads"}, 64},
                   {"width", {"hidden_size"}, 6144},
                   {"ffn", {"intermediate_size"}, 24576},
                   {"context", {"max_position_embeddings"}, 2048},
                   {"activation", {"hidden_act"}, "gelu"},
                   {"norm_eps", {"layer_norm_eps"}, 1e-5},
                   {"rotary_base", {"rotary_emb_base"}, 10000.0},
                   {"rotary_share", {"rotary_pct"}, 0.25},
                   {"rotary_scaling", {"rope_scaling"}, nullptr},
                   {"parallel_residual", {"use_parallel_residual"}, true},
                   {"tied", {"tie_word_embeddings"}, false},
                   {"dropout", {"hidden_dropout"}, 0.0},
                   {"attention_dropout", {"attention_dropout"}, 0.0}},
      .fixed = {{"attention_bias", true}},
      .prefix = "gpt_neox.",
      .tied = {"gpt_neox.embed_in.weight", "embed_out.weight", "lm_head.weight"},
      .modules = {{"decoder.tokens", {"gpt_neox.embed_in"}},
                  {"decoder.layers.{}.attention_norm", {layer + "input_layernorm"}},
                  {"decoder.layers.{}.attention.qkv",
                   {layer + "attention.query_key_value"},
                   Layout::kByHead},
                  {"decoder.layers.{}.attention.out", {layer + "attention.dense"}},
                  {"decoder.layers.{}.mlp_norm", {layer + "post_attention_layernorm"}},
                  {"decoder.layers.{}.mlp.up", {layer + "mlp.dense_h_to_4h"}},
                  {"decoder.layers.{}.mlp.down", {layer + "mlp.dense_4h_to_h"}},
                  {"decoder.final_norm", {"gpt_neox.final_layer_norm"}},
                  {"decoder.head", {"embed_out"}},
                  {"decoder.head", {"lm_head"}}},
      .sequence_classifier = last_token_classifier("GPTNeoXForSequenceClassification"),
      .token_classifier = {"GPTNeoXForTokenClassification", "classifier"},
  };
}

}  // namespace models::families
