// Where transformers keeps our parameters.
#pragma once

#include "models/huggingface/config.hpp"
#include "models/huggingface/exchange.hpp"

namespace models::huggingface {

// The modules that hold a parameter, with the full names of their tensors. Given the name of one of
// our modules, it gives the names of theirs.
std::vector<Module> counterparts(const Family& family, const std::string& name);

// Reorders rows from [outer, inner, rest] to [inner, outer, rest].
th::Tensor regrouped(const th::Tensor& rows, int64_t outer, int64_t inner);

// The stored tensor with this name in any of its spellings, or an empty one.
th::Tensor find_stored(const Family& family, const std::string& name,
                       const th_weight_source& stored);

// Writes a parameter under its names in transformers, and in its layout there.
void write_parameter(const Family& family, const ModelSpec& spec, const std::string& name,
                     const th::Shape& sections, th::Tensor value, const th_weight_sink& sink);

}  // namespace models::huggingface
