// The "model" of a tokenizer.json: how a word becomes ids.
#pragma once

#include <functional>
#include <trainhost/record.hpp>

#include "common/huggingface/vocabulary.hpp"

namespace huggingface {

// Appends the ids of a word, which is valid UTF-8 and not empty. Any thread.
using Model = std::function<void(std::string_view word, th::Tokens& ids)>;

// "BPE", "WordPiece" or "Unigram". Others are refused.
std::string model_type(const Json& config);

// It borrows the vocabulary.
Model make_model(const Json& config, const Vocabulary& vocabulary);

std::optional<int32_t> unknown_token(const Json& config, const Vocabulary& vocabulary);

}  // namespace huggingface
