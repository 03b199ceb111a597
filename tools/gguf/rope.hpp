#pragma once

#include "tools/gguf/source.hpp"

namespace gguf {

// Sets the keys and adds the tensors for rotary positions (RoPE) on so many of a head's channels.
// `rope` has the form of transformers' rope_parameters.
void add_rope(const Source& source, const Json& rope, int64_t channels);

}  // namespace gguf
