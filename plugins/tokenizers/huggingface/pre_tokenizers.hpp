// The "pre_tokenizer" of a tokenizer.json: a chain of stages that cut a text into words.
#pragma once

#include "tokenizers/huggingface/models.hpp"

namespace huggingface {

// Valid UTF-8, and not empty.
struct Piece {
  std::string_view text;
  // Whether it starts where the whole text does, and whether that goes on from an earlier one.
  bool is_first;
  bool continues;
};

// Appends the ids of a piece.
using Stage = std::function<void(Piece piece, th::Tokens& ids)>;

// The chain, which ends in `model`.
Stage make_pre_tokenizer(const Json& config, Model model);

// "always", "first" or "never", from a Metaspace step of any age.
std::string prepend_scheme(const Json& step);

}  // namespace huggingface
