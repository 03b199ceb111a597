// What a module's tensors are for, and whether they have been trained. The file says neither.
#pragma once

#include <trainhost/parameter.h>
#include <trainhost/state_dict.h>

#include "models/exported/blocks.hpp"

namespace exported {

// `index` is into Graph::state.
th_role role_of(const Graph& graph, const Chain& chain, size_t index);

th_origin origin_of(const Archive& archive, const Graph& graph, const Chain& chain);

}  // namespace exported
