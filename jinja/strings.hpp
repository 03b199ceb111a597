// Python's operations on strings, for text that keeps each byte's origin.
#pragma once

#include <optional>

#include "jinja/limits.hpp"

namespace jinja {

void append(Text& text, std::string_view bytes, Origin origin = kTemplate);
void append(Text& text, const Text& more);
Text text_of(std::string_view bytes, Origin origin = kTemplate);
// The bytes from `begin` up to `end`.
Text substring(const Text& text, size_t begin, size_t end);

struct Character {
  // Negative for a byte that is not UTF-8.
  int32_t code;
  size_t begin;
  size_t end;
};

Character character_at(std::string_view text, size_t begin);
std::vector<Character> characters_of(std::string_view text);
std::string to_utf8(int32_t code);
bool is_space(int32_t code);
bool is_printable(int32_t code);

// The byte at which `part` next occurs, or npos.
size_t find(std::string_view text, std::string_view part, size_t from = 0);

enum class Side { kLeft, kRight, kBoth };
// Without `characters`, it strips white space.
Text strip(const Text& text, Side side, std::optional<std::string_view> characters = {});

// A negative count is no limit. Without a separator, it splits at runs of white space.
std::vector<Text> split(const Text& text, std::optional<std::string_view> separator,
                        int64_t max_splits = -1);
Text replace(const Text& text, std::string_view old, const Text& replacement, int64_t count = -1);

Text upper(const Text& text);
Text lower(const Text& text);
Text capitalize(const Text& text);
// Capitalizes each run of characters that are `is_in_word`.
Text capitalize_words(const Text& text, bool (*is_in_word)(int32_t code));
bool is_cased(int32_t code);

Text escape_html(const Text& text);

}  // namespace jinja
