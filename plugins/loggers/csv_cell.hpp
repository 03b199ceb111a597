#pragma once

#include "common/unicode.hpp"

namespace loggers {

// Text as a cell of RFC 4180. An apostrophe keeps a spreadsheet from taking it for a formula, also
// where one splits cells at semicolons, tabs or line breaks.
inline std::string csv_cell(std::string_view text) {
  constexpr std::string_view kOpensFormula = "=+-@";
  constexpr std::string_view kOpensCell = ";\t\r\n";
  const auto is_in = [](std::string_view set, char letter) {
    return set.find(letter) != std::string_view::npos;
  };
  std::string cell;
  bool is_at_start = true;
  for (const char letter : unicode::to_valid_utf8(text)) {
    if (is_at_start && is_in(kOpensFormula, letter)) cell += '\'';
    cell.append(letter == '"' ? 2 : 1, letter);
    is_at_start = is_in(kOpensCell, letter) || (is_at_start && is_in(" \"", letter));
  }
  return cell.find_first_of(",\"\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace loggers
