// RoBERTa: BERT, but positions start at the padding token's id plus one, and the head always has
// GELU.
#include "models/families/family.hpp"

namespace models::families {

Family roberta() {
  Family family = bert_like("roberta", "RobertaForMaskedLM", "lm_head");
  family.modules.push_back({"encoder.head_transform", {"lm_head.dense"}});
  family.modules.push_back({"encoder.head_norm", {"lm_head.layer_norm"}});
  std::erase_if(family.settings, [](const Setting& each) { return each.option == "activation"; });
  family.components.update({{"position_offset", 2}, {"activation", "gelu"}});
  family.fixed.update({{"pad_token_id", 1}, {"hidden_act", "gelu"}});
  family.sequence_classifier = {.architecture = "RobertaForSequenceClassification",
                                .output = "classifier.out_proj",
                                .drops_input = true,
                                .activation = TH_DENSE_TANH,
                                .dense = "classifier.dense"};
  family.token_classifier = {"RobertaForTokenClassification", "classifier"};
  return family;
}

}  // namespace models::families
