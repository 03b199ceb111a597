// The settings that pick parameters by glob. In a table of rules, the longest glob that matches a
// parameter wins. A glob that matches none is an error.
#pragma once

#include "host/config/config.hpp"
#include "host/model/predictor.hpp"

namespace trainhost {

// Applies model.freeze. Call it before the parameters are laid out.
void freeze_parameters(Parameters& parameters, const ModelConfig& config);

// Applies model.init_rules, before model.freeze. It leaves out buffers, and adapters, which must
// start as no change to the model.
void set_initializers(Predictor& predictor, const ModelConfig& config);

// The same for a second copy of a model, which lacks the parameters of tasks.
void copy_initializers(const Parameters& from, Parameters& to);

// Applies train.precision and train.precision_rules, before the parameters are laid out. Buffers
// and tasks' parameters stay in fp32.
void set_parameter_dtypes(Parameters& parameters, const TrainConfig& config);

// Applies optimizer.lr_scale.
void set_lr_scales(Parameters& parameters, const OptimizerConfig& config);

}  // namespace trainhost
