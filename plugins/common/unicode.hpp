// UTF-8 and words, for every plugin that reads text.
#pragma once

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <charconv>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace unicode {

using Utf8 = boost::nowide::utf::utf_traits<char>;

inline constexpr char32_t kReplacement = 0xFFFD;
inline constexpr std::string_view kAsciiSpace = " \t\n\v\f\r";

// A code point, or one byte that is not part of any, which reads as U+FFFD.
struct Character {
  std::string_view bytes;
  char32_t code;
  bool valid;
};

// `text` must not be empty.
inline Character first_character(std::string_view text) {
  std::string_view::iterator next = text.begin();
  const char32_t code = Utf8::decode(next, text.end());
  if (!boost::nowide::utf::is_valid_codepoint(code)) {
    return {text.substr(0, 1), kReplacement, false};
  }
  return {{text.begin(), next}, code, true};
}

template <class Visit>
void for_each_character(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const Character character = first_character(text);
    visit(character);
    text.remove_prefix(character.bytes.size());
  }
}

inline void append(std::string& text, char32_t code) {
  Utf8::encode(code, std::back_inserter(text));
}

inline std::u32string code_points(std::string_view text) {
  std::u32string codes;
  for_each_character(text, [&](const Character& character) { codes += character.code; });
  return codes;
}

// `text` with U+FFFD in place of each byte that is not UTF-8. A model may generate such bytes.
inline std::string to_valid_utf8(std::string_view text) {
  std::string valid;
  for_each_character(text, [&](const Character& character) { append(valid, character.code); });
  return valid;
}

// The offset of the first byte that is not UTF-8.
inline std::optional<size_t> first_invalid_byte(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const Character character = first_character(text.substr(at));
    if (!character.valid) return at;
    at += character.bytes.size();
  }
  return std::nullopt;
}

// The start of `text`, short enough to quote in a message.
inline std::string excerpt(std::string_view text) {
  size_t size = 0;
  while (size < text.size() && size < 40) size += first_character(text.substr(size)).bytes.size();
  return std::string(text.substr(0, size)) + (size < text.size() ? "..." : "");
}

// White space as Python's str.split() sees it, since the tools that we must agree with use that.
inline bool is_space(char32_t code) {
  return (code >= 0x09 && code <= 0x0D) || (code >= 0x1C && code <= 0x20) || code == 0x85 ||
         code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) || code == 0x2028 ||
         code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

// Without ASCII white space at either end.
inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kAsciiSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kAsciiSpace) + 1);
}

// The parts between separators, empty ones too.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

// The words between runs of ASCII white space, or of other separators.
inline std::vector<std::string_view> words(std::string_view text,
                                           std::string_view separators = kAsciiSpace) {
  std::vector<std::string_view> found;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    found.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return found;
}

// The number that the whole of `word` spells in decimal.
template <class Integer>
std::optional<Integer> integer(std::string_view word) {
  Integer value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

}  // namespace unicode
