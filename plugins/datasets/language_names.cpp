#include "datasets/language_names.hpp"

#include <unicode/locid.h>

#include <algorithm>
#include <array>
#include <set>
#include <textio/names.hpp>

namespace datasets {
namespace {

bool stands_for(std::string_view name, std::string_view code) {
  const auto is_letter = [](char letter) {
    return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
  };
  if (code.size() < 2 || code.size() > 3 || !std::ranges::all_of(code, is_letter)) return false;
  const icu::Locale language(std::string(code).c_str());
  const auto name_in = [&](const icu::Locale& reader) {
    icu::UnicodeString spelt;
    std::string utf8;
    return language.getDisplayLanguage(reader, spelt).toUTF8String(utf8);
  };
  // A region or a script may follow, as in "de-DE" and "German (Germany)".
  const std::string_view word = name.substr(0, std::min(name.find_first_of("-_"), name.find(" (")));
  if (word.empty() || name.substr(0, name.find(" (")).find(' ') != std::string_view::npos) {
    return false;
  }
  const std::array<std::string, 4> known{language.getLanguage(), language.getISO3Language(),
                                         name_in(icu::Locale::getEnglish()), name_in(language)};
  return std::ranges::any_of(
      known, [&](const std::string& each) { return textio::same_name(word, each); });
}

// Removes generic words from a heading, so "text_de" becomes "de", and "Source (German)" "German".
std::string without_generic_words(std::string_view heading) {
  static const std::set<std::string> kGeneric{
      "input",   "lang", "language", "original",    "output", "reference",
      "segment", "sent", "sentence", "sentences",   "source", "src",
      "target",  "text", "tgt",      "translation", "trg"};
  std::string rest;
  while (!heading.empty()) {
    const std::string_view word = heading.substr(0, heading.find_first_of(" _-:()[]"));
    heading.remove_prefix(std::min(word.size() + 1, heading.size()));
    if (word.empty() || kGeneric.contains(textio::fold_case(word))) continue;
    rest.append(rest.empty() ? "" : " ").append(word);
  }
  return rest;
}

}  // namespace

bool name_same_language(std::string_view one, std::string_view other) {
  return stands_for(one, other) || stands_for(other, one) ||
         stands_for(without_generic_words(one), other);
}

}  // namespace datasets
