// The limits that every reader of JSON or of lines keeps to, in the host and in plugins.
#pragma once

#include <cstddef>
#include <istream>
#include <string>
#include <string_view>

namespace th {

// For a line, a record that is made of several, and a JSON document.
inline constexpr size_t kMaxTextMebibytes = 64;
inline constexpr size_t kMaxTextBytes = kMaxTextMebibytes << 20U;

// Copying and printing a JSON value recurse, so a deeper one could overflow the stack.
inline constexpr int kMaxJsonDepth = 256;

// Ends of error messages, as in "the line " + too_long().
inline std::string too_long() {
  return "is longer than the limit of " + std::to_string(kMaxTextMebibytes) + " MiB";
}
inline std::string too_deep() {
  return "nests deeper than the limit of " + std::to_string(kMaxJsonDepth) + " levels";
}

// Checks the depth without parsing, so a text of nothing but brackets is refused at once.
inline bool nests_too_deep(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < json.size() && depth >= 0; ++at) {
    const char letter = json[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '[' || letter == '{') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return false;
}

// too_long() or too_deep() if `json` breaks that limit, or else "".
inline std::string broken_json_limit(std::string_view json) {
  if (json.size() > kMaxTextBytes) return too_long();
  return nests_too_deep(json) ? too_deep() : "";
}

// Parses with a type of nlohmann's. Text that is invalid or over a limit gives a discarded value.
template <class Json>
Json parse_json(std::string_view text) {
  return Json::parse(broken_json_limit(text).empty() ? text : "", nullptr, false);
}

// std::getline for files whose damaged lines are passed over: one above the limit comes back empty.
inline bool read_line(std::istream& input, std::string& line) {
  line.clear();
  size_t size = 0;
  for (char letter = 0; input.get(letter) && letter != '\n';) {
    if (++size <= kMaxTextBytes) line += letter;
  }
  if (size > kMaxTextBytes) line.clear();
  return size > 0 || input.good();
}

}  // namespace th
