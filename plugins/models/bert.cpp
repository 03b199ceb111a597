// An encoder-only transformer.
#include "models/architecture.hpp"

constexpr models::Sides kSides = models::Sides::kEncoder;

TH_EXPORT(models::model_plugin(
    kSides, {
                .name = "bert",
                .summary = "An encoder-only transformer: each token sees its whole sequence",
                .options = models::architecture_options(kSides, "xlm"),
                .presets = models::kXlmPreset,
            }))
