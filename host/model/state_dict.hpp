// Models that stand for a PyTorch module: see state_dict.h.
#pragma once

#include <trainhost/state_dict.h>

#include "host/checkpoint/checkpoint.hpp"
#include "host/model/predictor.hpp"

namespace trainhost {

bool has_state_dict(const Model& model);

// That of the weights which the model starts with, if there is no model.init.
th_origin origin_of_weights(const Model& model);

// Fills a parameter's shard with the module's own values, if it has any and no rule of
// initialisation applies. Returns whether that is so.
bool load_initial_weight(const Model& model, const Parameter& parameter, const Shard& shard);

// Fills the master weights of a model that has no model.init: the module's own, or else drawn.
void initialize_weights(const Predictor& predictor, uint64_t seed);

// A checkpoint has neither the module's graph nor its initial weights, so it goes only with the
// file that its run read. Refuses any other.
void check_same_module(const Model& model, const Checkpoint& checkpoint);

// All that the module's load_state_dict needs, under its names.
std::vector<std::pair<std::string, th::Tensor>> state_dict(const Model& model);

}  // namespace trainhost
