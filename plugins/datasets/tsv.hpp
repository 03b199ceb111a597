// Rows of tab-separated fields.
#pragma once

#include <vector>

#include "datasets/line_reader.hpp"

namespace datasets {

// In corpora quotes are text, but spreadsheets and pandas put them around fields. With `quoted`
// unset they are text, and a row that looks like a spreadsheet's is an error.
std::optional<std::vector<std::string>> next_tsv_row(LineReader& lines, std::optional<bool> quoted);

}  // namespace datasets
