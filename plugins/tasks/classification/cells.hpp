// How data files spell a label: as a name, a number, or a list of those.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tasks::classification {

using Names = std::vector<std::string>;

// The finite number that the whole text spells.
std::optional<double> number_in(std::string_view text);

// Whether the text spells a number, but not as an integer: "0.5", or "1.0".
bool is_float(std::string_view text);

bool is_nan(std::string_view text);

// The items of a list as JSON, Python or NumPy writes it, or nothing if the cell is no list.
std::optional<Names> list_in(std::string_view cell);

// The labels in a cell: the items of its list, the parts between separators, or else the whole.
// Each is on one line, has no space around it, and if it is a whole number has no fraction.
Names labels_in(std::string_view cell, std::string_view separator);

// Whether each item is 0 or 1, as in a multi-hot vector.
bool are_flags(const Names& items);

}  // namespace tasks::classification
