// Merging LoRA's adapters into their matrices.
#pragma once

#include <trainhost/adapters.h>

#include <string>
#include <trainhost/tensor.hpp>

namespace models::lora {

// Returns the parameter of that name, or an empty tensor.
using Lookup = std::function<th::Tensor(const std::string& name)>;

// Returns a parameter with its adapters merged into it, or an empty tensor for an adapter's own
// factor.
th::Tensor merged(const std::string& name, double scale, const Lookup& find);

extern const th_adapters kAdapters;

}  // namespace models::lora
