#include "optimizers/adamw.hpp"

using optimizers::AdamW;

TH_EXPORT(th::optimizer<AdamW>({
    .name = "adamw",
    .summary = "Adam with decoupled weight decay",
    .options = {AdamW::kBetas, AdamW::kEps, optimizers::WeightDecay::option("0.01")},
}))
