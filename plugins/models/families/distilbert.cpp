// DistilBERT: BERT without token types, under other names.
#include "models/families/family.hpp"

namespace models::families {

Family distilbert() {
  const std::string embeddings = "distilbert.embeddings.";
  const std::string layer = "distilbert.transformer.layer.{}.";
  const std::string self = layer + "attention.";
  return {
      .sides = Sides::kEncoder,
      .model_type = "distilbert",
      .architecture = "DistilBertForMaskedLM",
      .components = gpt2_components({{"norm_position", "post"},
                                     {"norm_eps", 1e-12},
                                     {"embedding_norm", true},
                                     {"head_transform", true},
                                     {"head_bias", true}}),
      .settings = {{"layers", {"n_layers"}, 6},
                   {"heads", {"n_heads"}, 12},
                   {"width", {"dim"}, 768},
                   {"ffn", {"hidden_dim"}, 3072},
                   {"context", {"max_position_embeddings"}, 512},
                   {"activation", {"activation"}, "gelu"},
                   {"tied", {"tie_word_embeddings"}, true},
                   {"dropout", {"dropout"}, 0.1},
                   {"attention_dropout", {"attention_dropout"}, 0.1}},
      .aliases = {{"hidden_size", "dim"},
                  {"num_attention_heads", "n_heads"},
                  {"num_hidden_layers", "n_layers"}},
      .prefix = "distilbert.",
      .tied = {embeddings + "word_embeddings.weight", "vocab_projector.weight"},
      .modules = {{"encoder.tokens", {embeddings + "word_embeddings"}},
                  {"encoder.positions", {embeddings + "position_embeddings"}},
                  {"encoder.embedding_norm", {embeddings + "LayerNorm"}},
                  {"encoder.layers.{}.attention.qkv",
                   {self + "q_lin", self + "k_lin", self + "v_lin"}},
                  {"encoder.layers.{}.attention.out", {self + "out_lin"}},
                  {"encoder.layers.{}.attention_norm", {layer + "sa_layer_norm"}},
                  {"encoder.layers.{}.mlp.up", {layer + "ffn.lin1"}},
                  {"encoder.layers.{}.mlp.down", {layer + "ffn.lin2"}},
                  {"encoder.layers.{}.mlp_norm", {layer + "output_layer_norm"}},
                  {"encoder.head_transform", {"vocab_transform"}},
                  {"encoder.head_norm", {"vocab_layer_norm"}},
                  {"encoder.head", {"vocab_projector"}}},
      .sequence_classifier = {.architecture = "DistilBertForSequenceClassification",
                              .output = "classifier",
                              .activation = TH_DENSE_RELU,
                              .dense = "pre_classifier",
                              .dropout = 0.2},
      .token_classifier = {"DistilBertForTokenClassification", "classifier"},
  };
}

}  // namespace models::families
