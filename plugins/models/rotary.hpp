// RoPE's frequencies, and the scalings that stretch them over a longer context. A scaling is a
// table with the keys of transformers' `rope_scaling`.
#pragma once

#include <nlohmann/json.hpp>

#include "models/spec.hpp"

namespace models {

inline constexpr const char* kOriginalContext = "original_max_position_embeddings";

// The keys that a scaling of this `rope_type` may have besides, or null if it is not implemented.
const std::vector<std::string>* rotary_scaling_keys(const nlohmann::json& type);

// An empty `scaling` is none. A fault in it is thrown as one of the option `rotary_scaling`.
RotarySpec rotary_spec(int64_t pairs, double base, const nlohmann::json& scaling, int32_t context);

}  // namespace models
