// Character classes, as the `tokenizers` library defines them.
#pragma once

#include <utf8proc.h>

#include "common/unicode.hpp"

namespace huggingface {

inline bool is_among(char32_t code, std::initializer_list<utf8proc_category_t> categories) {
  return std::ranges::count(categories, utf8proc_category(static_cast<int32_t>(code))) > 0;
}

// Unicode's White_Space.
inline bool is_whitespace(char32_t code) {
  return unicode::is_space(code) && (code < 0x1C || code > 0x1F);
}

// `text` must be valid, and not empty.
inline unicode::Character last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && unicode::Utf8::is_trail(text[start])) --start;
  return unicode::first_character(text.substr(start));
}

inline std::string_view strip_left(std::string_view text) {
  while (!text.empty() && is_whitespace(unicode::first_character(text).code)) {
    text.remove_prefix(unicode::first_character(text).bytes.size());
  }
  return text;
}

inline std::string_view strip_right(std::string_view text) {
  while (!text.empty() && is_whitespace(last_character(text).code)) {
    text.remove_suffix(last_character(text).bytes.size());
  }
  return text;
}

}  // namespace huggingface
