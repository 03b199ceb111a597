// transformers has had several spellings of the RoPE settings.
#pragma once

#include "models/families/family.hpp"

namespace models::huggingface {

// Converts them to the oldest: the family's own keys for the base and the share, and `rope_scaling`
// as the option `rotary_scaling` has it, or null. `context` is the config's limit on positions.
void normalize_rope_keys(const families::Family& family, const families::Json& context,
                         families::Json& config);

}  // namespace models::huggingface
