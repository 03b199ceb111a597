// The "added_tokens" of a tokenizer.json, which are found in a text before the model sees it.
#pragma once

#include <array>

#include "common/huggingface/pre_tokenizers.hpp"

namespace huggingface {

class AddedTokens {
 public:
  // Unless `parses_specials` is set, a special token that is written out in the text stays plain
  // text.
  explicit AddedTokens(bool parses_specials) : parses_specials_(parses_specials) {}

  // `spelling` is what to look for: the entry's content, normalised if it asks for that.
  void add(std::string spelling, int32_t id, const Json& entry);

  // Appends the ids of the added tokens in the piece, and passes the text between them to `next`.
  void operator()(Piece piece, th::Tokens& ids, const Stage& next) const;

  bool has_specials() const { return has_specials_; }
  // The first special token that the text spells.
  std::optional<int32_t> find_special(std::string_view text) const;

 private:
  struct Token {
    std::string spelling;
    int32_t id;
    bool is_special;
    bool is_single_word;
    bool lstrip;
    bool rstrip;
  };

  const Token* longest_at(std::string_view text) const;

  std::array<std::vector<Token>, 256> by_first_byte_;
  bool parses_specials_;
  bool has_specials_ = false;
  bool parses_any_ = false;
};

// A stage that splits off the added tokens, and passes the rest to `next`.
Stage with_added_tokens(AddedTokens tokens, Stage next);

}  // namespace huggingface
