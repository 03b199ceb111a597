#pragma once

#include "host/task/model_context.hpp"

namespace trainhost {

// Refuses, by name, what cannot be trained on this mesh or as CUDA graphs. The table in
// docs/distributed.md lists the same.
void check_combinations(const ModelContext& context, const TrainConfig& train);

// These refuse ranks that have read different configs, or different data. The first must come
// before the mesh is made, which such ranks would never finish.
void check_configs_agree(const Group& ranks, const Experiment& experiment);
void check_data_agrees(const ModelContext& context);

}  // namespace trainhost
