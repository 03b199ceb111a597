// JSON from files that someone else may have made.
#pragma once

#include <string_view>

namespace trainhost {

// Copying and printing a value recurse, so a deeper one could overflow the stack.
inline constexpr int kMaxJsonDepth = 100;

inline bool is_nested_too_deeply(std::string_view json) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < json.size() && depth <= kMaxJsonDepth; ++i) {
    if (json[i] == '\\') {
      ++i;
    } else if (json[i] == '"') {
      is_in_string = !is_in_string;
    } else if (!is_in_string) {
      depth += static_cast<int>(json[i] == '[' || json[i] == '{') -
               static_cast<int>(json[i] == ']' || json[i] == '}');
    }
  }
  return depth > kMaxJsonDepth;
}

// The object in `text`, or null if it is anything else.
template <class Value>
Value parse_object(std::string_view text) {
  Value parsed = is_nested_too_deeply(text) ? Value() : Value::parse(text, nullptr, false);
  return parsed.is_object() ? std::move(parsed) : Value();
}

}  // namespace trainhost
