// GPT-2's byte-level alphabet (bytes_to_unicode), which maps each byte to a printable character.
#pragma once

#include <array>
#include <optional>

#include "common/unicode.hpp"

namespace huggingface {

// Visible bytes stand for themselves. The others take the code points from 256 on, in order.
inline constexpr auto kByteLevelAlphabet = [] {
  std::array<char32_t, 256> letters{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    letters[byte] = is_visible ? byte : spare++;
  }
  return letters;
}();

inline std::string to_byte_level(std::string_view bytes) {
  std::string letters;
  for (const unsigned char byte : bytes) unicode::append(letters, kByteLevelAlphabet[byte]);
  return letters;
}

// Returns nothing if a character is outside the alphabet, as in some added tokens.
inline std::optional<std::string> from_byte_level(std::string_view letters) {
  std::string bytes;
  for (const char32_t code : unicode::code_points(letters)) {
    const auto* found = std::ranges::find(kByteLevelAlphabet, code);
    if (found == kByteLevelAlphabet.end()) return std::nullopt;
    bytes += static_cast<char>(found - kByteLevelAlphabet.begin());
  }
  return bytes;
}

}  // namespace huggingface
