#include "common/huggingface/added_tokens.hpp"

#include "common/huggingface/characters.hpp"

namespace huggingface {
namespace {

bool is_in_word(const unicode::Character& character) {
  const bool is_joiner = character.code == 0x200C || character.code == 0x200D;
  return is_joiner ||
         is_among(character.code, {UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LL, UTF8PROC_CATEGORY_LT,
                                   UTF8PROC_CATEGORY_LM, UTF8PROC_CATEGORY_LO, UTF8PROC_CATEGORY_MN,
                                   UTF8PROC_CATEGORY_MC, UTF8PROC_CATEGORY_ME, UTF8PROC_CATEGORY_ND,
                                   UTF8PROC_CATEGORY_NL, UTF8PROC_CATEGORY_PC});
}

bool stands_alone(std::string_view before, std::string_view after) {
  return (before.empty() || !is_in_word(last_character(before))) &&
         (after.empty() || !is_in_word(unicode::first_character(after)));
}

}  // namespace

void AddedTokens::add(std::string spelling, int32_t id, const Json& entry) {
  if (spelling.empty()) return;
  const bool is_special = setting(entry, "special", false);
  has_specials_ |= is_special;
  parses_any_ |= parses_specials_ || !is_special;
  std::vector<Token>& alike = by_first_byte_[static_cast<unsigned char>(spelling[0])];
  alike.push_back({std::move(spelling), id, is_special, setting(entry, "single_word", false),
                   setting(entry, "lstrip", false), setting(entry, "rstrip", false)});
}

const AddedTokens::Token* AddedTokens::longest_at(std::string_view text) const {
  const Token* longest = nullptr;
  for (const Token& token : by_first_byte_[static_cast<unsigned char>(text[0])]) {
    const bool is_longer = longest == nullptr || token.spelling.size() > longest->spelling.size();
    if (is_longer && text.starts_with(token.spelling)) longest = &token;
  }
  return longest;
}

void AddedTokens::operator()(Piece piece, th::Tokens& ids, const Stage& next) const {
  const std::string_view text = piece.text;
  const bool has_markup = !piece.is_markup.empty();
  size_t done = 0;
  const auto pass_on_until = [&](size_t end) {
    if (end <= done) return;
    next({text.substr(done, end - done), piece.is_first && done == 0, piece.continues,
          has_markup ? piece.is_markup.subspan(done, end - done) : piece.is_markup},
         ids);
  };
  const auto parses_special = [&](size_t begin, size_t size) {
    return has_markup ? std::ranges::count(piece.is_markup.subspan(begin, size), 0) == 0
                      : parses_specials_;
  };
  for (size_t at = 0; (parses_any_ || has_markup) && at < text.size();) {
    const Token* token = longest_at(text.substr(at));
    if (token == nullptr) {
      ++at;
      continue;
    }
    const std::string_view before = text.substr(0, at);
    at += token->spelling.size();
    const std::string_view after = text.substr(at);
    if (token->is_special && !parses_special(before.size(), token->spelling.size())) continue;
    if (token->is_single_word && !stands_alone(before, after)) continue;
    pass_on_until((token->lstrip ? strip_right(before) : before).size());
    ids.push_back(token->id);
    done = text.size() - (token->rstrip ? strip_left(after) : after).size();
  }
  pass_on_until(text.size());
}

std::optional<int32_t> AddedTokens::find_special(std::string_view text) const {
  for (size_t at = 0; has_specials_ && at < text.size();) {
    const Token* token = longest_at(text.substr(at));
    const std::string_view before = text.substr(0, at);
    at += token == nullptr ? 1 : token->spelling.size();
    if (token == nullptr || !token->is_special) continue;
    if (!token->is_single_word || stands_alone(before, text.substr(at))) return token->id;
  }
  return std::nullopt;
}

Stage with_added_tokens(AddedTokens tokens, Stage next) {
  return [tokens = std::move(tokens), next = std::move(next)](Piece piece, th::Tokens& ids) {
    tokens(piece, ids, next);
  };
}

}  // namespace huggingface
