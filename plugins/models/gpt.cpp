// A decoder-only transformer. Its presets are in families/.
#include "models/model.hpp"

TH_EXPORT(models::model_plugin(
    models::Sides::kDecoder,
    {
        .name = "gpt",
        .summary = "A decoder-only transformer, in the forms of GPT-2, GPT-NeoX and Llama",
    }))
