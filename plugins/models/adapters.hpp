// Merging LoRA's adapters into their matrices: the functions of th_adapters.
#pragma once

#include <trainhost/adapters.h>

#include <string>
#include <trainhost/tensor.hpp>

namespace models::adapters {

// Gives a parameter by name, or an empty tensor.
using Lookup = std::function<th::Tensor(const std::string& name)>;

// A parameter with its adapter, if it has one, added to it. Empty for an adapter's own factors.
th::Tensor merged(const std::string& name, double scale, const Lookup& find);

extern const th_adapters kTable;

}  // namespace models::adapters
