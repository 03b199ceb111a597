#include "metrics/ngrams.hpp"

#include <clocale>
#include <cwctype>
#include <stdexcept>

#include "common/unicode.hpp"

namespace metrics {
namespace {

// The C library's Unicode tables, whatever the user's locale is.
locale_t unicode_locale() {
  static auto* const locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (locale == nullptr) throw std::runtime_error("lower-casing needs the locale C.UTF-8");
  return locale;
}

// Whether the first letter has a case, looking past apostrophes, stops and accents.
template <class Iterator>
bool cased_letter_follows(const Iterator& begin, const Iterator& end) {
  const Iterator letter = std::find_if(begin, end, [](char32_t code) {
    return std::u32string_view(U"'.:^`\u00AD\u00B7\u2018\u2019").find(code) == Text::npos &&
           (code < 0x300 || code > 0x36F);
  });
  return letter != end &&
         (iswlower_l(*letter, unicode_locale()) != 0 || iswupper_l(*letter, unicode_locale()) != 0);
}

std::vector<Text> ngrams(const Words& words, size_t order) {
  std::vector<Text> found;
  for (size_t start = 0; start + order <= words.size(); ++start) {
    Text& ngram = found.emplace_back();
    for (size_t i = start; i < start + order; ++i) ngram.append(words[i]).push_back(' ');
  }
  return found;
}

}  // namespace

Text lowercased(const Text& text) {
  Text lower;
  for (auto letter = text.begin(); letter != text.end(); ++letter) {
    // The two letters that the C library, which maps one letter to one, gets wrong.
    if (*letter == U'İ') {
      lower += U"i\u0307";
    } else if (*letter == U'Σ' &&
               cased_letter_follows(std::reverse_iterator(letter), text.rend()) &&
               !cased_letter_follows(letter + 1, text.end())) {
      lower += U'ς';
    } else {
      lower += static_cast<char32_t>(towlower_l(*letter, unicode_locale()));
    }
  }
  return lower;
}

Words split_words(const Text& text) {
  Words words;
  for (auto start = text.begin(); start != text.end();) {
    const auto end = std::find_if(start, text.end(), unicode::is_space);
    if (end != start) words.emplace_back(start, end);
    start = std::find_if_not(end, text.end(), unicode::is_space);
  }
  return words;
}

Words split_characters(const Text& text) {
  Words characters;
  for (const char32_t code : text) {
    if (!unicode::is_space(code)) characters.emplace_back(1, code);
  }
  return characters;
}

Overlap ngram_overlap(const Words& hypothesis, const Words& reference, size_t order) {
  return overlap(ngrams(hypothesis, order), ngrams(reference, order));
}

}  // namespace metrics
