// Lists and objects that a file holds as text, as a CSV file's cell does.
#pragma once

#include "common/rows/reader.hpp"

namespace rows {

// The list or object that `text` spells in JSON, or in Python's notation, which pandas and
// Hugging Face's datasets write into CSV files.
std::optional<Json> parse_nested(std::string_view text);

}  // namespace rows
