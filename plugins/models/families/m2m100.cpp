// M2M100 and NLLB: a pre-norm encoder-decoder with fairseq's sinusoidal positions and one embedding
// table.
#include "models/families/settings.hpp"

namespace models::families {

Family m2m100() {
  Family family = bart_like("m2m_100", "M2M100ForConditionalGeneration");
  family.presets = R"(
[m2m100]
positions = "sinusoidal_fairseq"
position_offset = 1
decoder_start_token = true
)";
  family.components.update(
      {{"norm_position", "pre"}, {"positions", "sinusoidal_fairseq"}, {"head_bias", false}});
  family.set_fallbacks({{"activation", "relu"},
                        {"scale_embeddings", true},
                        {"attention_dropout", 0.1},
                        {"layer_drop", 0.05}});
  // Positions start at the padding token's id plus one.
  family.conversions = {{[](const Json& config, Json& options) {
                           options["position_offset"] =
                               value_in(config, "pad_token_id", 1).get<int64_t>() + 1;
                         },
                         [](const Json& options, Json& config) {
                           config["pad_token_id"] =
                               std::max(options["position_offset"].get<int64_t>() - 1, int64_t{0});
                         }}};
  family.modules.insert(family.modules.end(),
                        {{"encoder.final_norm", {"model.encoder.layer_norm"}},
                         {"decoder.final_norm", {"model.decoder.layer_norm"}}});
  return family;
}

}  // namespace models::families
