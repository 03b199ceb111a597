#include "jinja/strings.hpp"

#include <unicode/casemap.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <cstring>

namespace jinja {
namespace {

constexpr size_t kByteCost = 1 + sizeof(Origin);

// Applies `change` to each run of bytes that have one origin.
Text change_case(const Text& text,
                 void (*change)(const char* locale, uint32_t options, icu::StringPiece,
                                icu::ByteSink&, icu::Edits*, UErrorCode&)) {
  Text changed;
  for (size_t begin = 0, end = 0; begin < text.bytes.size(); begin = end) {
    while (end < text.bytes.size() && text.origins[end] == text.origins[begin]) ++end;
    spend(kStepCost + end - begin, kByteCost);
    std::string bytes;
    icu::StringByteSink<std::string> sink(&bytes);
    UErrorCode status = U_ZERO_ERROR;
    change("", 0, std::string_view(text.bytes).substr(begin, end - begin), sink, nullptr, status);
    append(changed, bytes, text.origins[begin]);
  }
  return changed;
}

std::vector<Text> split_at_spaces(const Text& text, int64_t max_splits) {
  std::vector<Text> words;
  const std::vector<Character> all = characters_of(text.bytes);
  const auto is_gap = [](const Character& each) { return is_space(each.code); };
  for (auto at = all.begin(); (at = std::find_if_not(at, all.end(), is_gap)) != all.end();) {
    const auto end =
        std::ssize(words) == max_splits ? all.end() : std::find_if(at, all.end(), is_gap);
    words.push_back(substring(text, at->begin, std::prev(end)->end));
    at = end;
  }
  return words;
}

}  // namespace

void append(Text& text, std::string_view bytes, Origin origin) {
  spend(bytes.size(), kByteCost);
  text.bytes += bytes;
  text.origins.resize(text.bytes.size(), origin);
}

void append(Text& text, const Text& more) {
  spend(more.bytes.size(), kByteCost);
  text.bytes += more.bytes;
  text.origins.insert(text.origins.end(), more.origins.begin(), more.origins.end());
}

Text text_of(std::string_view bytes, Origin origin) {
  Text text;
  append(text, bytes, origin);
  return text;
}

Text substring(const Text& text, size_t begin, size_t end) {
  spend(kStepCost + end - begin, kByteCost);
  const Origin* origins = text.origins.data();
  return {text.bytes.substr(begin, end - begin), {origins + begin, origins + end}};
}

Character character_at(std::string_view text, size_t begin) {
  Character found{0, begin, begin};
  const char* bytes = text.data();
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): it is within ICU's macro.
  U8_NEXT(bytes, found.end, text.size(), found.code);
  return found;
}

std::vector<Character> characters_of(std::string_view text) {
  spend(text.size(), sizeof(Character));
  std::vector<Character> all;
  for (size_t at = 0; at < text.size(); at = all.back().end) all.push_back(character_at(text, at));
  return all;
}

std::string to_utf8(int32_t code) {
  std::string bytes;
  return icu::UnicodeString(code).toUTF8String(bytes);
}

bool is_space(int32_t code) { return u_isUWhiteSpace(code) != 0 || (code >= 0x1C && code <= 0x1F); }

bool is_printable(int32_t code) {
  return code == ' ' || (U_GET_GC_MASK(code) & (U_GC_C_MASK | U_GC_Z_MASK)) == 0;
}

bool is_cased(int32_t code) { return u_hasBinaryProperty(code, UCHAR_CASED) != 0; }

size_t find(std::string_view text, std::string_view part, size_t from) {
  if (part.empty()) return from;
  // Unlike string_view::find, memmem takes linear time.
  const auto* found = static_cast<const char*>(
      memmem(text.data() + from, text.size() - from, part.data(), part.size()));
  spend(part.size() + (found == nullptr ? text.size() : found - text.data()) - from);
  return found == nullptr ? std::string_view::npos : found - text.data();
}

Text strip(const Text& text, Side side, std::optional<std::string_view> characters) {
  const std::string_view bytes = text.bytes;
  const auto goes = [&](const Character& each) {
    spend(kByteCost);
    if (!characters) return is_space(each.code);
    return find(*characters, bytes.substr(each.begin, each.end - each.begin)) != std::string::npos;
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (side != Side::kRight && begin < end && goes(character_at(bytes, begin))) {
    begin = character_at(bytes, begin).end;
  }
  while (side != Side::kLeft && begin < end) {
    size_t last = end - 1;
    while (last > begin && U8_IS_TRAIL(bytes[last])) --last;
    if (!goes(character_at(bytes, last))) break;
    end = last;
  }
  return substring(text, begin, end);
}

std::vector<Text> split(const Text& text, std::optional<std::string_view> separator,
                        int64_t max_splits) {
  if (!separator) return split_at_spaces(text, max_splits);
  if (separator->empty()) fail("an empty separator is not implemented");
  std::vector<Text> parts;
  size_t begin = 0;
  while (std::ssize(parts) != max_splits) {
    const size_t end = find(text.bytes, *separator, begin);
    if (end == std::string::npos) break;
    parts.push_back(substring(text, begin, end));
    begin = end + separator->size();
  }
  parts.push_back(substring(text, begin, text.bytes.size()));
  return parts;
}

Text replace(const Text& text, std::string_view old, const Text& replacement, int64_t count) {
  Text replaced;
  for (bool is_first = true; const Text& part : split(text, old, count)) {
    if (!std::exchange(is_first, false)) append(replaced, replacement);
    append(replaced, part);
  }
  return replaced;
}

Text upper(const Text& text) { return change_case(text, icu::CaseMap::utf8ToUpper); }

Text lower(const Text& text) { return change_case(text, icu::CaseMap::utf8ToLower); }

Text capitalize(const Text& text) {
  const size_t first = text.bytes.empty() ? 0 : character_at(text.bytes, 0).end;
  Text changed = upper(substring(text, 0, first));
  append(changed, lower(substring(text, first, text.bytes.size())));
  return changed;
}

Text capitalize_words(const Text& text, bool (*is_in_word)(int32_t code)) {
  Text changed;
  size_t begin = 0;
  for (const Character& each : characters_of(text.bytes)) {
    if (is_in_word(each.code)) continue;
    append(changed, capitalize(substring(text, begin, each.end)));
    begin = each.end;
  }
  append(changed, capitalize(substring(text, begin, text.bytes.size())));
  return changed;
}

Text escape_html(const Text& text) {
  constexpr std::string_view kEscaped = "&<>\"'";
  constexpr std::array<std::string_view, 5> kEntities{"&amp;", "&lt;", "&gt;", "&#34;", "&#39;"};
  Text escaped;
  for (size_t at = 0; at < text.bytes.size(); ++at) {
    const size_t found = kEscaped.find(text.bytes[at]);
    append(escaped,
           found < kEntities.size() ? kEntities[found] : std::string_view(&text.bytes[at], 1),
           text.origins[at]);
  }
  return escaped;
}

}  // namespace jinja
