// An encoder-decoder transformer. Its presets are in families/.
#include "models/model.hpp"

TH_EXPORT(models::model_plugin(
    models::Sides::kBoth,
    {
        .name = "transformer",
        .summary = "An encoder-decoder transformer, whose sides may also be trained alone",
    }))
