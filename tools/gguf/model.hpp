#pragma once

#include "common/huggingface/json.hpp"
#include "host/checkpoint/safetensors.hpp"
#include "tools/gguf/writer.hpp"

namespace gguf {

// Adds the settings and the tensors of a model of transformers', as llama.cpp has them. Refuses a
// family or a setting that llama.cpp would compute otherwise. `weights` must outlive the writer.
void add_model(const huggingface::Json& config, const trainhost::SavedTensors& weights,
               Writer& writer);

}  // namespace gguf
