// Words, and how they line up with a tokenizer's tokens.
#pragma once

#include <trainhost/predictor.hpp>

namespace tasks {

// The tokens of each word of `text`, with the white space before it. Every word has at least one.
// `flags` are the tokenizer's, for the first word.
std::vector<th::Tokens> encode_words(const th::Predictor& predictor, std::string_view text,
                                     uint32_t flags = 0);

// Throws th::InputError unless `text` has as many `items`, such as "tags", as words.
void require_one_for_each_word(std::string_view items, size_t count, size_t words,
                               std::string_view text);

// Appends the tokens of `text`. It is encoded as the start of a line if `tokens` is empty, and else
// as a continuation.
void append_text(th::Tokens& tokens, const th::Predictor& predictor, std::string_view text);

// Adds `item` to a list whose items are separated by `separator`.
void append_item(std::string& list, std::string_view item, std::string_view separator = " ");

}  // namespace tasks
