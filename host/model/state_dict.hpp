// Models that stand for a PyTorch module: see state_dict.h.
#pragma once

#include <trainhost/state_dict.h>

#include "host/checkpoint/checkpoint.hpp"
#include "host/model/predictor.hpp"

namespace trainhost {

bool has_state_dict(const Model& model);

// That of the weights which the model starts with, if there is no model.init.
th_origin origin_of_weights(const Model& model);

// Overwrites the master weights with the module's own, if the model has any, and no rule
// of initialisation applies.
void load_initial_weights(const Predictor& predictor);

// A checkpoint has neither the module's graph nor its initial weights, so it goes only with the
// file that its run read. Refuses any other.
void check_same_module(const Model& model, const Checkpoint& checkpoint);

// All that the module's load_state_dict needs, under its names.
std::vector<std::pair<std::string, th::Tensor>> state_dict(const Model& model);

}  // namespace trainhost
