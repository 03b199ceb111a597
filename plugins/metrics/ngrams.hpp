// Words, case and n-grams by Python's rules, on which sacreBLEU's scores rest.
#pragma once

#include <string>
#include <string_view>

#include "metrics/overlap.hpp"

namespace metrics {

using Text = std::u32string;
using Words = std::vector<Text>;

Text lowercased(const Text& text);

// The words between runs of Unicode white space.
Words split_words(const Text& text);
// Each character that is not white space, as a word.
Words split_characters(const Text& text);

Overlap ngram_overlap(const Words& hypothesis, const Words& reference, size_t order);

}  // namespace metrics
