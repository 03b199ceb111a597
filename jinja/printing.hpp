// Values as text.
#pragma once

#include "jinja/value.hpp"

namespace jinja {

// As Python's str.
Text to_text(const Value& value);

// The parameters of Python's json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  std::optional<std::string> indent{};
  std::string item_separator = ", ";
  std::string key_separator = ": ";
  bool sort_keys = false;
};

Text to_json(const Value& value, const JsonStyle& style);

}  // namespace jinja
