// CodeGen's `ID | text` lines.
#pragma once

#include <textio/line_reader.hpp>

#include "common/unicode.hpp"

namespace datasets {

struct IdentifiedLine {
  std::string_view id;
  std::string_view text;
};

// Splits a line into its id and its text. A blank line has no id. `position` is for error messages.
inline IdentifiedLine split_id(std::string_view line, const textio::Position& position) {
  if (unicode::trimmed(line).empty()) return {"", line};
  const size_t bar = line.find('|');
  const std::string_view id = unicode::trimmed(line.substr(0, bar));
  // A bar after several words is an operator in a line that has no id.
  if (bar == std::string_view::npos || unicode::words(id).size() != 1) {
    position.fail("with ids = true, a line must read `ID | text`");
  }
  line.remove_prefix(bar + 1);
  return {id, line.substr(line.starts_with(' ') ? 1 : 0)};
}

}  // namespace datasets
