// The tables of sines and cosines that encode positions. Each has a row for every position in the
// context, and is computed once for the whole model.
#pragma once

#include "models/components/scope.hpp"

namespace models {

// A row has the model's width: all sines and then all cosines, or each sine before its cosine.
TensorSlot sinusoidal_table(const Scope& scope, bool interleaved);

// A row has the cosines of all the pairs, and then their sines.
TensorSlot rope_cache(const Scope& scope, const RotarySpec& spec);

}  // namespace models
