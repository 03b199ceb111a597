// The settings that pick parameters by glob. Apply them before the parameters are laid out.
#pragma once

#include "host/config/config.hpp"
#include "host/model/parameters.hpp"

namespace trainhost {

// Applies model.freeze.
void freeze_parameters(Parameters& parameters, const ModelConfig& config);

// Applies train.precision and train.precision_rules. Buffers and tasks' parameters stay in fp32.
void set_parameter_dtypes(Parameters& parameters, const TrainConfig& config);

}  // namespace trainhost
