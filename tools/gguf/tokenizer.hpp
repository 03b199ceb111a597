#pragma once

#include "common/huggingface/files.hpp"
#include "tools/gguf/writer.hpp"

namespace gguf {

// Adds the vocabulary, the special and end tokens, and the chat template of a Hugging Face folder.
// Refuses a tokenizer whose ids llama.cpp cannot give.
void add_tokenizer(const huggingface::Files& files, Writer& writer);

}  // namespace gguf
