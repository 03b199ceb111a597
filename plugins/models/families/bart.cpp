// BART: a post-norm encoder-decoder with learned positions, a norm on the embeddings and one
// embedding table.
#include "models/families/family.hpp"

namespace models::families {

Family bart_like(const std::string& model_type, const std::string& architecture) {
  Family family{
      .sides = Sides::kBoth,
      .model_type = model_type,
      .architecture = architecture,
      .components = gpt2_components({{"norm_position", "post"},
                                     {"norm_eps", 1e-5},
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
                   {"activation_dropout", {"activation_dropout"}, 0.0},
                   {"layer_drop", {"encoder_layerdrop", "decoder_layerdrop"}, 0.0}},
      .aliases = {{"hidden_size", "d_model"},
                  {"num_attention_heads", "encoder_attention_heads"},
                  {"num_hidden_layers", "encoder_layers"}},
      .fixed = {{"is_encoder_decoder", true},
                {"share_encoder_decoder_embeddings", true},
                {"tie_word_embeddings", true}},
      .prefix = "model.",
      .tied = {"model.shared.weight", "model.encoder.embed_tokens.weight",
               "model.decoder.embed_tokens.weight", "lm_head.weight"},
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

Family bart() {
  Family family = bart_like("bart", "BartForConditionalGeneration");
  family.components.update({{"position_offset", 2}, {"embedding_norm", true}});
  for (const std::string side : {"encoder", "decoder"}) {
    family.modules.insert(family.modules.end(),
                          {{side + ".positions", {"model." + side + ".embed_positions"}},
                           {side + ".embedding_norm", {"model." + side + ".layernorm_embedding"}}});
  }
  family.sequence_classifier = {.architecture = "BartForSequenceClassification",
                                .output = "classification_head.out_proj",
                                .drops_input = true,
                                .activation = TH_DENSE_TANH,
                                .dense = "classification_head.dense",
                                .dropout = 0};
  return family;
}

}  // namespace models::families
