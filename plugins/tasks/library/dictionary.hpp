// Obfuscated code, and the dictionary that undoes it: "FUNC_0 area | VAR_0 width".
#pragma once

#include <string>
#include <string_view>
#include <trainhost/random.hpp>
#include <vector>

namespace tasks {

struct Entry {
  std::string placeholder;
  std::string name;

  bool operator==(const Entry&) const = default;
};

using Dictionary = std::vector<Entry>;

// Throws th::InputError for an entry that is not a placeholder and a name.
Dictionary parse_dictionary(std::string_view text);
std::string format_dictionary(const Dictionary& dictionary);

// Cuts code into its identifiers and the runs between them.
std::vector<std::string_view> split_identifiers(std::string_view code);

struct Puzzle {
  std::string code;
  Dictionary hidden;
};

// Leaves each name hidden with probability `share`, and at least one. The others go back into the
// code, and out of the dictionary.
Puzzle hide_some(const Puzzle& whole, double share, th::Random& random);

}  // namespace tasks
