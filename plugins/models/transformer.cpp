// An encoder and a decoder, which may also be trained apart.
#include "models/architecture.hpp"

namespace {

const char* presets() {
  static const std::string text = std::string(models::kXlmPreset) + R"(shared_embeddings = false

[marian]
norm_position = "post"
head_bias = true
)";
  return text.c_str();
}

constexpr models::Sides kSides = models::Sides::kBoth;

}  // namespace

TH_EXPORT(models::model_plugin(
    kSides, {
                .name = "transformer",
                .summary = "An encoder-decoder transformer, whose sides may also be trained alone",
                .options = models::architecture_options(kSides, "xlm|marian"),
                .presets = presets(),
            }))
