#include "common/rows/nested.hpp"

#include <fmt/format.h>

#include <charconv>
#include <trainhost/limits.hpp>

#include "common/unicode.hpp"

namespace rows {
namespace {

// Takes what follows a backslash in a Python string, and gives the same escape in JSON.
std::string take_escape(std::string_view& python) {
  const char letter = python.front();
  const size_t size = letter == 'U' ? 8 : 0;
  const std::string_view digits = python.substr(1, letter == 'x' ? 2 : size);
  python.remove_prefix(1 + digits.size());
  if (digits.empty()) return letter == '\'' ? "'" : std::string{'\\', letter};
  uint32_t code = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + code / 0x400, 0xDC00 + code % 0x400);
}

// Takes a string that has been opened with `quote`.
std::string take_string(std::string_view& python, char quote) {
  std::string json = "\"";
  while (!python.empty()) {
    const char letter = python.front();
    python.remove_prefix(1);
    if (letter == quote) return json + '"';
    if (letter == '\\' && !python.empty()) {
      json += take_escape(python);
    } else {
      json += letter == '"' ? "\\\"" : std::string{letter};
    }
  }
  return json;
}

std::string python_to_json(std::string_view python) {
  std::string json;
  // NumPy prints an array of objects without commas, and one within an object as a call.
  using Word = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Word, 8> kWords{{{"None", "null"},
                                        {"True", "true"},
                                        {"False", "false"},
                                        {"}\n {", "},{"},
                                        {"} {", "},{"},
                                        {"array(", ""},
                                        {"dtype=object", ""},
                                        {")", ""}}};
  const auto take = [&](const Word& word) {
    if (!python.starts_with(word.first)) return false;
    python.remove_prefix(word.first.size());
    json += word.second;
    return true;
  };
  while (!python.empty()) {
    if (python.starts_with("dtype=object)") && json.rfind(',') != std::string::npos)
      json.resize(json.rfind(','));
    if (std::ranges::any_of(kWords, take)) continue;
    const char letter = python.front();
    python.remove_prefix(1);
    json += letter == '\'' || letter == '"' ? take_string(python, letter) : std::string{letter};
  }
  return json;
}

}  // namespace

std::optional<Json> parse_nested(std::string_view text) {
  text = unicode::trimmed(text);
  if (!text.starts_with('[') && !text.starts_with('{')) return std::nullopt;
  auto parsed = th::parse_json<Json>(text);
  if (parsed.is_discarded()) parsed = th::parse_json<Json>(python_to_json(text));
  return parsed.is_discarded() ? std::nullopt : std::optional(std::move(parsed));
}

}  // namespace rows
