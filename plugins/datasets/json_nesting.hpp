// A limit on how deep JSON goes, since copying or printing it takes stack for every level.
#pragma once

#include <string_view>

namespace datasets {

inline constexpr int kMaxJsonNesting = 256;

// Needs no parse, so a file of nothing but brackets is refused at once.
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
      if (++depth > kMaxJsonNesting) return true;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return false;
}

}  // namespace datasets
