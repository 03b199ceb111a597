// XLM and the CodeGen models: post-norm, with language embeddings. It has only a preset, and no
// import from or export to transformers.
#include "models/families/family.hpp"

namespace models::families {

Family xlm(Sides sides) {
  std::string presets = R"(
[xlm]
layers = 4
heads = 8
width = 512
context = 2048
activation = "relu"
norm_position = "post"
embedding_norm = true
positions = "learned"
scale_embeddings = false
language_embeddings = true
head_bias = true
init_scheme = "fan_in"
)";
  if (sides == Sides::kBoth) presets += "shared_embeddings = false\n";
  return {.sides = sides, .presets = presets};
}

}  // namespace models::families
