// Finds the delimiter and the header of a CSV or TSV file from its first rows.
#pragma once

#include "common/rows/cells.hpp"

namespace rows {

struct Layout {
  char delimiter;
  // The header's index among the rows that are not empty. Those above it are titles.
  std::optional<size_t> header{};
  // Whether a space follows each delimiter.
  bool is_padded = false;
};

Layout find_layout(const std::string& path, Format format, const Request& request);

// The columns whose heading matches `field` exactly, or else ignoring case, or else as an alias.
std::vector<size_t> columns_named(const Cells& header, std::string_view field,
                                  const Request& request);

}  // namespace rows
