// Obfuscated code, and the dictionary that undoes it: "FUNC_0 area | VAR_0 width".
#pragma once

#include <string>
#include <string_view>
#include <trainhost/random.hpp>
#include <vector>

namespace tasks {

struct DictionaryEntry {
  std::string placeholder;
  std::string name;

  bool operator==(const DictionaryEntry&) const = default;
};

using Dictionary = std::vector<DictionaryEntry>;

// Throws th::InputError for an entry that is not a placeholder and a name.
Dictionary parse_dictionary(std::string_view text);
std::string format_dictionary(const Dictionary& dictionary);

// Cuts code into its identifiers and the runs between them.
std::vector<std::string_view> split_identifiers(std::string_view code);

struct ObfuscatedCode {
  std::string code;
  Dictionary hidden;
};

// Keeps each name obfuscated with probability `share`, and at least one. The other names are put
// back into the code, and left out of the dictionary.
ObfuscatedCode partially_obfuscate(const ObfuscatedCode& whole, double share, th::Random& random);

}  // namespace tasks
