// Marian and OPUS-MT: a post-norm encoder-decoder with sinusoidal positions and one embedding
// table.
#include "models/families/family.hpp"

namespace models::families {

Family marian() {
  Family family = bart_like("marian", "MarianMTModel");
  family.presets = R"(
[marian]
norm_position = "post"
head_bias = true
)";
  family.components["positions"] = "sinusoidal";
  family.sinusoids = {"model.encoder.embed_positions.weight",
                      "model.decoder.embed_positions.weight"};
  return family;
}

}  // namespace models::families
