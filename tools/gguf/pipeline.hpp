// Which of llama.cpp's built-in tokenizers does what a tokenizer.json says. Each function refuses a
// tokenizer that none does.
#pragma once

#include "common/huggingface/json.hpp"

namespace gguf {

using huggingface::Json;

// True for GPT-2's kind of BPE, and false for SentencePiece's, which falls back on byte tokens.
bool is_byte_level(const Json& pipeline);

// For the first kind: the name under which llama.cpp knows its way of cutting text into words.
std::string pre_tokenizer_name(const Json& pipeline);

// For the second kind: whether a text gets a space before it.
bool adds_space(const Json& pipeline);

}  // namespace gguf
