// The options of the [model] table, and the ModelSpec that they describe.
#pragma once

#include <trainhost/plugin.hpp>

#include "models/spec.hpp"

namespace models {

// `presets` are the names that the option `preset` allows, separated by '|'.
std::vector<th_option> model_options(Sides sides, const char* presets);

// The presets of the families with these sides, as TOML with one table for each.
std::string family_presets(Sides sides);

// Refuses options that contradict each other.
ModelSpec read_spec(const th::Host& host, Sides sides);

}  // namespace models
