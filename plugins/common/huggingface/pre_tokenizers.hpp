// The "pre_tokenizer" of a tokenizer.json: a chain of stages that cut a text into words.
#pragma once

#include "common/huggingface/models.hpp"

namespace huggingface {

// A part of the text that is being encoded. It is valid UTF-8, and not empty.
struct Piece {
  std::string_view text;
  // Whether the piece is at the start of the text, and whether the text has TH_TEXT_CONTINUES.
  bool is_first;
  bool continues;
  // Unless empty, it has a byte for each of the text's, and alone says where special tokens are
  // parsed.
  std::span<const uint8_t> is_markup{};
};

// Appends the ids of a piece.
using Stage = std::function<void(Piece piece, th::Tokens& ids)>;

// Builds the chain of stages. The last one passes each word to `model`.
Stage make_pre_tokenizer(const Json& config, Model model);

// "always", "first" or "never", from a Metaspace step in the old or the new format.
std::string prepend_scheme(const Json& step);

}  // namespace huggingface
