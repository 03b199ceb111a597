#pragma once

#include "tokenizers/unicode.hpp"

namespace loggers {

// A model may generate bytes that are not UTF-8. They become U+FFFD.
inline std::string valid_utf8(std::string_view text) {
  std::string valid;
  unicode::for_each_character(
      text, [&](const unicode::Character& character) { unicode::append(valid, character.code); });
  return valid;
}

}  // namespace loggers
