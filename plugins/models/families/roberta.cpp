// RoBERTa: BERT, but positions start at the padding token's id plus one, and the head always has
// GELU. XLM-R differs only in its names and its tokenizer.
#include "models/families/family.hpp"

namespace models::families {
namespace {

// max_position_embeddings counts these unused rows too.
constexpr int64_t kOffset = 2;

Family roberta_like(const std::string& model_type, const std::string& name) {
  Family family = bert_like("roberta", name + "ForMaskedLM", "lm_head");
  family.model_type = model_type;
  family.modules.push_back({"encoder.head_transform", {"lm_head.dense"}});
  family.modules.push_back({"encoder.head_norm", {"lm_head.layer_norm"}});
  std::erase_if(family.settings, [](const Setting& each) { return each.option == "activation"; });
  family.components.update({{"position_offset", kOffset}, {"activation", "gelu"}});
  family.conversions = {{[](const Json& /*config*/, Json& options) {
                           options["context"] = options["context"].get<int64_t>() - kOffset;
                         },
                         [](const Json& options, Json& config) {
                           config["max_position_embeddings"] =
                               options["context"].get<int64_t>() + kOffset;
                         }}};
  family.fixed.update({{"pad_token_id", 1}, {"hidden_act", "gelu"}});
  family.sequence_classifier = {.architecture = name + "ForSequenceClassification",
                                .output = "classifier.out_proj",
                                .drops_input = true,
                                .activation = TH_DENSE_TANH,
                                .dense = "classifier.dense"};
  family.token_classifier = {name + "ForTokenClassification", "classifier"};
  return family;
}

}  // namespace

Family roberta() { return roberta_like("roberta", "Roberta"); }

Family xlm_roberta() { return roberta_like("xlm-roberta", "XLMRoberta"); }

}  // namespace models::families
