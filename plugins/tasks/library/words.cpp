#include "tasks/library/words.hpp"

#include "common/unicode.hpp"

namespace tasks {

std::vector<th::Tokens> encode_words(const th::Predictor& predictor, std::string_view text,
                                     uint32_t flags) {
  std::vector<th::Tokens> encoded;
  size_t start = 0;
  for (const std::string_view word : unicode::words(text)) {
    const size_t end = word.data() + word.size() - text.data();
    th::Tokens& tokens = encoded.emplace_back(predictor.encode(
        text.substr(start, end - start), start == 0 ? flags : uint32_t{TH_TEXT_CONTINUES}));
    // A normalising tokenizer can erase a word, such as a zero-width space.
    if (tokens.empty()) {
      tokens.push_back(predictor.find_token(TH_TOKEN_UNKNOWN).value_or(predictor.end_token()));
    }
    start = end;
  }
  return encoded;
}

void require_one_for_each_word(std::string_view items, size_t count, size_t words,
                               std::string_view text) {
  if (count == words) return;
  throw th::InputError(std::to_string(count) + " " + std::string(items) + " for the " +
                       std::to_string(words) + " words of '" + std::string(text) + "'");
}

void append_text(th::Tokens& tokens, const th::Predictor& predictor, std::string_view text) {
  if (text.empty()) return;
  std::ranges::copy(predictor.encode(text, tokens.empty() ? 0 : TH_TEXT_CONTINUES),
                    std::back_inserter(tokens));
}

void append_item(std::string& list, std::string_view item, std::string_view separator) {
  if (!list.empty()) list += separator;
  list += item;
}

}  // namespace tasks
