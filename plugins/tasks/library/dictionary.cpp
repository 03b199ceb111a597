#include "tasks/library/dictionary.hpp"

#include <map>
#include <ranges>

#include "common/unicode.hpp"
#include "tasks/library/words.hpp"

namespace tasks {
namespace {

bool in_identifier(unsigned char byte) {
  const bool letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte >= 0x80;
  return letter || (byte >= '0' && byte <= '9') || byte == '_';
}

}  // namespace

Dictionary parse_dictionary(std::string_view text) {
  Dictionary dictionary;
  if (unicode::words(text).empty()) return dictionary;
  for (const auto part : std::views::split(text, '|')) {
    const std::string_view entry(part.begin(), part.end());
    const std::vector<std::string_view> words = unicode::words(entry);
    if (words.size() != 2) {
      throw th::InputError("the target '" + std::string(text) +
                           "' is not a dictionary such as 'FUNC_0 area | VAR_0 width'; `from` must "
                           "be the obfuscated code and `to` its dictionary");
    }
    dictionary.push_back({std::string(words[0]), std::string(words[1])});
  }
  return dictionary;
}

std::string format_dictionary(const Dictionary& dictionary) {
  std::string text;
  for (const DictionaryEntry& entry : dictionary) {
    append_item(text, entry.placeholder + " " + entry.name, " | ");
  }
  return text;
}

std::vector<std::string_view> split_identifiers(std::string_view code) {
  std::vector<std::string_view> runs;
  while (!code.empty()) {
    const bool identifier = in_identifier(code.front());
    size_t size = 1;
    while (size < code.size() && in_identifier(code[size]) == identifier) ++size;
    runs.push_back(code.substr(0, size));
    code.remove_prefix(size);
  }
  return runs;
}

ObfuscatedCode partially_obfuscate(const ObfuscatedCode& whole, double share, th::Random& random) {
  ObfuscatedCode obfuscated;
  std::map<std::string_view, std::string_view> shown;
  for (const DictionaryEntry& entry : whole.hidden) {
    if (random.chance(share)) {
      obfuscated.hidden.push_back(entry);
    } else {
      shown.emplace(entry.placeholder, entry.name);
    }
  }
  if (obfuscated.hidden.empty() && !whole.hidden.empty()) {
    obfuscated.hidden.push_back(whole.hidden[random.below(whole.hidden.size())]);
    shown.erase(obfuscated.hidden.back().placeholder);
  }
  for (const std::string_view run : split_identifiers(whole.code)) {
    const auto found = shown.find(run);
    obfuscated.code += found == shown.end() ? run : found->second;
  }
  return obfuscated;
}

}  // namespace tasks
