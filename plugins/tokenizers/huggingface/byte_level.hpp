// GPT-2's way to spell any bytes in visible characters, one for each.
#pragma once

#include <array>
#include <optional>

#include "common/unicode.hpp"

namespace huggingface {

// Visible bytes stand for themselves. The others take the code points from 256 on, in order.
inline constexpr auto kByteLetters = [] {
  std::array<char32_t, 256> letters{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    letters[byte] = is_visible ? byte : spare++;
  }
  return letters;
}();

inline std::string letters_of(std::string_view bytes) {
  std::string letters;
  for (const unsigned char byte : bytes) unicode::append(letters, kByteLetters[byte]);
  return letters;
}

// Nothing if a character is not one of the letters, as in some added tokens.
inline std::optional<std::string> bytes_of_letters(std::string_view letters) {
  std::string bytes;
  for (const char32_t code : unicode::code_points(letters)) {
    const auto* found = std::ranges::find(kByteLetters, code);
    if (found == kByteLetters.end()) return std::nullopt;
    bytes += static_cast<char>(found - kByteLetters.begin());
  }
  return bytes;
}

}  // namespace huggingface
