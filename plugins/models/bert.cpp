// An encoder-only transformer. Its presets are in families/.
#include "models/model.hpp"

TH_EXPORT(models::model_plugin(
    models::Sides::kEncoder,
    {
        .name = "bert",
        .summary = "An encoder-only transformer: each token sees its whole sequence",
    }))
