// Marian and OPUS-MT: a post-norm encoder-decoder with sinusoidal positions and one embedding
// table.
#include "models/families/family.hpp"

namespace models::families {

Family marian() {
  const std::string presets = R"(
[marian]
norm_position = "post"
head_bias = true
)";
  Family family{
      .sides = Sides::kBoth,
      .presets = presets,
      .model_type = "marian",
      .architecture = "MarianMTModel",
      .components = gpt2_components({{"norm_position", "post"},
                                     {"norm_eps", 1e-5},
                                     {"positions", "sinusoidal"},
                                     {"head_bias", true},
                                     {"tied", true},
                                     {"shared_embeddings", true},
                                     {"separate_decoders", false}}),
      .settings = {{"encoder_layers", {"encoder_layers"}, 12},
                   {"decoder_layers", {"decoder_layers"}, 12},
                   {"heads", {"encoder_attention_heads", "decoder_attention_heads"}, 16},
                   {"width", {"d_model"}, 1024},
                   {"ffn", {"encoder_ffn_dim", "decoder_ffn_dim"}, 4096},
                   {"context", {"max_position_embeddings"}, 1024},
                   {"activation", {"activation_function"}, "gelu"},
                   {"scale_embeddings", {"scale_embedding"}, false},
                   {"dropout", {"dropout"}, 0.1},
                   {"attention_dropout", {"attention_dropout"}, 0.0},
                   {"layer_drop", {"encoder_layerdrop", "decoder_layerdrop"}, 0.0}},
      .aliases = {{"hidden_size", "d_model"},
                  {"num_attention_heads", "encoder_attention_heads"},
                  {"num_hidden_layers", "encoder_layers"}},
      .fixed = {{"is_encoder_decoder", true},
                {"share_encoder_decoder_embeddings", true},
                {"tie_word_embeddings", true},
                {"activation_dropout", 0.0}},
      .prefix = "model.",
      .tied = {"model.shared.weight", "model.encoder.embed_tokens.weight",
               "model.decoder.embed_tokens.weight", "lm_head.weight"},
      .sinusoids = {"model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight"},
      .modules = {{"encoder.tokens", {"model.shared"}},
                  {"decoder.head.bias", {"final_logits_bias"}, Layout::kRow}},
  };
  for (const std::string side : {"encoder", "decoder"}) {
    const std::string ours = side + ".layers.{}.";
    const std::string theirs = "model." + ours;
    const std::string self = theirs + "self_attn.";
    const std::string cross = theirs + "encoder_attn.";
    family.modules.insert(
        family.modules.end(),
        {{ours + "attention.qkv", {self + "q_proj", self + "k_proj", self + "v_proj"}},
         {ours + "attention.out", {self + "out_proj"}},
         {ours + "attention_norm", {theirs + "self_attn_layer_norm"}},
         {ours + "cross.query", {cross + "q_proj"}},
         {ours + "cross.key_value", {cross + "k_proj", cross + "v_proj"}},
         {ours + "cross.out", {cross + "out_proj"}},
         {ours + "cross_norm", {theirs + "encoder_attn_layer_norm"}},
         {ours + "mlp.up", {theirs + "fc1"}},
         {ours + "mlp.down", {theirs + "fc2"}},
         {ours + "mlp_norm", {theirs + "final_layer_norm"}}});
  }
  return family;
}

}  // namespace models::families
