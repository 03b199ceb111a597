// An encoder-only transformer.
#include "models/architecture.hpp"

namespace {

const char* presets() {
  static const std::string text = std::string(models::kXlmPreset) + R"(
[bert]
norm_position = "post"
norm_eps = 1e-12
embedding_norm = true
token_types = 2
head_transform = true
head_bias = true
)";
  return text.c_str();
}

constexpr models::Sides kSides = models::Sides::kEncoder;

}  // namespace

TH_EXPORT(models::model_plugin(
    kSides, {
                .name = "bert",
                .summary = "An encoder-only transformer: each token sees its whole sequence",
                .options = models::architecture_options(kSides, "xlm|bert"),
                .presets = presets(),
            }))
