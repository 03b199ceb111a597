#include "common/huggingface/charsmap.hpp"

#include <utf8proc.h>

#include <trainhost/error.hpp>

#include "common/unicode.hpp"

namespace huggingface {
namespace {

constexpr uint32_t kLeafBit = 1U << 31;

[[noreturn]] void damaged() { throw th::InputError("the precompiled_charsmap is damaged"); }

std::string from_base64(std::string_view text) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = digits.find(digit);
    if (value == std::string_view::npos) damaged();
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit & 1U << 9) >> 6); }
bool has_leaf(uint32_t unit) { return (unit & 1U << 8) != 0; }

}  // namespace

Charsmap::Charsmap(std::string_view base64) {
  const std::string bytes = from_base64(base64);
  uint32_t trie_bytes = 0;
  if (bytes.size() < sizeof(trie_bytes)) damaged();
  memcpy(&trie_bytes, bytes.data(), sizeof(trie_bytes));
  if (trie_bytes < sizeof(uint32_t) || trie_bytes > bytes.size() - sizeof(trie_bytes)) damaged();
  trie_.resize(trie_bytes / sizeof(uint32_t));
  memcpy(trie_.data(), &bytes[sizeof(trie_bytes)], trie_.size() * sizeof(uint32_t));
  replacements_ = bytes.substr(sizeof(trie_bytes) + trie_bytes);
  if (unicode::first_invalid_byte(replacements_)) damaged();
}

std::optional<std::string_view> Charsmap::find(std::string_view text) const {
  uint32_t node = offset_of(trie_[0]);
  for (const unsigned char byte : text) {
    node ^= byte;
    if (byte == 0 || node >= trie_.size() || (trie_[node] & (kLeafBit | 0xFF)) != byte) break;
    const uint32_t unit = trie_[node];
    node ^= offset_of(unit);
    if (!has_leaf(unit)) continue;
    const size_t start = node < trie_.size() ? trie_[node] & ~kLeafBit : SIZE_MAX;
    if (start >= replacements_.size() || unicode::Utf8::is_trail(replacements_[start])) damaged();
    return &replacements_[start];
  }
  return std::nullopt;
}

// As in `tokenizers`, a short grapheme is replaced as a whole if any prefix of it has a rule.
void Charsmap::append_grapheme(std::string_view grapheme, std::string& output) const {
  if (const auto whole = grapheme.size() < 6 ? find(grapheme) : std::nullopt) {
    output += *whole;
    return;
  }
  unicode::for_each_character(grapheme, [&](const unicode::Character& character) {
    output += find(character.bytes).value_or(character.bytes);
  });
}

std::string Charsmap::apply(std::string_view text) const {
  std::string output;
  output.reserve(text.size());
  std::string_view grapheme = text.substr(0, 0);
  int32_t previous = 0;
  int32_t state = 0;
  unicode::for_each_character(text, [&](const unicode::Character& character) {
    const auto code = static_cast<int32_t>(character.code);
    if (utf8proc_grapheme_break_stateful(std::exchange(previous, code), code, &state)) {
      append_grapheme(grapheme, output);
      grapheme = character.bytes;
    } else {
      grapheme = {grapheme.data(), grapheme.size() + character.bytes.size()};
    }
  });
  append_grapheme(grapheme, output);
  return output;
}

}  // namespace huggingface
