// BERT: a post-norm encoder, with token types, a norm on the embeddings and a transform in the
// head.
#include "models/families/family.hpp"

namespace models::families {

Family bert_like(const std::string& model_type, const std::string& architecture,
                 const std::string& head) {
  const std::string layer = model_type + ".encoder.layer.{}.";
  const std::string self = layer + "attention.self.";
  return {
      .sides = Sides::kEncoder,
      .model_type = model_type,
      .architecture = architecture,
      .components = gpt2_components({{"norm_position", "post"},
                                     {"embedding_norm", true},
                                     {"head_transform", true},
                                     {"head_bias", true}}),
      .settings = {{"layers", {"num_hidden_layers"}, 12},
                   {"heads", {"num_attention_heads"}, 12},
                   {"width", {"hidden_size"}, 768},
                   {"ffn", {"intermediate_size"}, 3072},
                   {"context", {"max_position_embeddings"}, 512},
                   {"activation", {"hidden_act"}, "gelu"},
                   {"norm_eps", {"layer_norm_eps"}, 1e-12},
                   {"token_types", {"type_vocab_size"}, 2},
                   {"tied", {"tie_word_embeddings"}, true},
                   {"dropout", {"hidden_dropout_prob"}, 0.1},
                   {"attention_dropout", {"attention_probs_dropout_prob"}, 0.1}},
      .fixed = {{"position_embedding_type", "absolute"},
                {"is_decoder", false},
                {"add_cross_attention", false}},
      .prefix = model_type + ".",
      .tied = {model_type + ".embeddings.word_embeddings.weight", head + ".decoder.weight"},
      .modules = {{"encoder.tokens", {model_type + ".embeddings.word_embeddings"}},
                  {"encoder.positions", {model_type + ".embeddings.position_embeddings"}},
                  {"encoder.types", {model_type + ".embeddings.token_type_embeddings"}},
                  {"encoder.embedding_norm", {model_type + ".embeddings.LayerNorm"}},
                  {"encoder.layers.{}.attention.qkv",
                   {self + "query", self + "key", self + "value"}},
                  {"encoder.layers.{}.attention.out", {layer + "attention.output.dense"}},
                  {"encoder.layers.{}.attention_norm", {layer + "attention.output.LayerNorm"}},
                  {"encoder.layers.{}.mlp.up", {layer + "intermediate.dense"}},
                  {"encoder.layers.{}.mlp.down", {layer + "output.dense"}},
                  {"encoder.layers.{}.mlp_norm", {layer + "output.LayerNorm"}},
                  {"encoder.head.weight", {head + ".decoder.weight"}},
                  {"encoder.head.bias", {head + ".decoder.bias"}, Layout::kPlain, head + ".bias"}},
  };
}

Family bert() {
  Family family = bert_like("bert", "BertForMaskedLM", "cls.predictions");
  family.presets = R"(
[bert]
norm_position = "post"
norm_eps = 1e-12
embedding_norm = true
token_types = 2
head_transform = true
head_bias = true
)";
  family.modules.push_back({"encoder.head_transform", {"cls.predictions.transform.dense"}});
  family.modules.push_back({"encoder.head_norm", {"cls.predictions.transform.LayerNorm"}});
  family.sequence_classifier = {.architecture = "BertForSequenceClassification",
                                .output = "classifier",
                                .activation = TH_DENSE_TANH,
                                .dense = "bert.pooler.dense"};
  family.token_classifier = {"BertForTokenClassification", "classifier"};
  return family;
}

}  // namespace models::families
