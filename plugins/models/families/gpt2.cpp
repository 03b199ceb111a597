// GPT-2: pre-norm LayerNorm, learned positions, and a head that is tied to the embeddings.
#include "models/families/family.hpp"

namespace models::families {

Json gpt2_components(const Json& changes) {
  Json components{{"kv_heads", nullptr},
                  {"head_size", nullptr},
                  {"attention_bias", nullptr},
                  {"attention_scale", nullptr},
                  {"attention_soft_cap", 0},
                  {"qk_norm", false},
                  {"sliding_window", 0},
                  {"full_attention_layers", Json::array()},
                  {"rotary_scaling", nullptr},
                  {"sliding_rotary_base", nullptr},
                  {"logit_soft_cap", 0},
                  {"scale_head", false},
                  {"norm", "layer"},
                  {"norm_position", "pre"},
                  {"embedding_norm", false},
                  {"parallel_residual", false},
                  {"positions", "learned"},
                  {"position_offset", 0},
                  {"scale_embeddings", false},
                  {"language_embeddings", false},
                  {"span_labels", 0},
                  {"token_types", 0},
                  {"head_transform", false},
                  {"head_bias", false},
                  {"embedding_shortcuts", false}};
  components.update(changes);
  return components;
}

Family gpt2() {
  const std::string presets = R"(
[gpt2]
layers = 12
heads = 12
width = 768
context = 1024
)";
  const auto linear = [](const char* ours, const std::string& theirs) {
    return Module{ours, {"transformer.h.{}." + theirs}, Layout::kTransposed};
  };
  return {
      .sides = Sides::kDecoder,
      .presets = presets,
      .model_type = "gpt2",
      .architecture = "GPT2LMHeadModel",
      .components = gpt2_components(),
      .settings = {{"layers", {"n_layer"}, 12},
                   {"heads", {"n_head"}, 12},
                   {"width", {"n_embd"}, 768},
                   {"ffn", {"n_inner"}, nullptr},
                   {"context", {"n_positions"}, 1024},
                   {"activation", {"activation_function"}, "gelu_new"},
                   {"norm_eps", {"layer_norm_epsilon"}, 1e-5},
                   {"tied", {"tie_word_embeddings"}, true},
                   {"dropout", {"resid_pdrop", "embd_pdrop"}, 0.1},
                   {"attention_dropout", {"attn_pdrop"}, 0.1}},
      .aliases = {{"hidden_size", "n_embd"},
                  {"max_position_embeddings", "n_positions"},
                  {"num_attention_heads", "n_head"},
                  {"num_hidden_layers", "n_layer"}},
      .fixed = {{"scale_attn_weights", true},
                {"scale_attn_by_inverse_layer_idx", false},
                {"add_cross_attention", false}},
      .prefix = "transformer.",
      .tied = {"transformer.wte.weight", "lm_head.weight"},
      .modules = {{"decoder.tokens", {"transformer.wte"}},
                  {"decoder.positions", {"transformer.wpe"}},
                  {"decoder.layers.{}.attention_norm", {"transformer.h.{}.ln_1"}},
                  linear("decoder.layers.{}.attention.qkv", "attn.c_attn"),
                  linear("decoder.layers.{}.attention.out", "attn.c_proj"),
                  {"decoder.layers.{}.mlp_norm", {"transformer.h.{}.ln_2"}},
                  linear("decoder.layers.{}.mlp.up", "mlp.c_fc"),
                  linear("decoder.layers.{}.mlp.down", "mlp.c_proj"),
                  {"decoder.final_norm", {"transformer.ln_f"}},
                  {"decoder.head", {"lm_head"}}},
      .sequence_classifier = last_token_classifier("GPT2ForSequenceClassification"),
      .token_classifier = {"GPT2ForTokenClassification", "classifier"},
  };
}

}  // namespace models::families
