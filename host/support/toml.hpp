// TOML to and from the JSON values that the host works with.
#pragma once

#include <functional>
#include <optional>

#include "host/support/json.hpp"

namespace trainhost {

using KeyLine = std::function<void(const std::string& dotted_key, int line)>;

// Refuses bad syntax under the name `file`. `on_key` learns where each key stands.
Json parse_toml(std::string_view bytes, const std::string& file, const KeyLine& on_key = {});

// The value that `text` spells, if it is one.
std::optional<Json> parse_toml_value(std::string_view text);

std::string toml_key(const std::string& key);
std::string toml_value(const Json& value);

}  // namespace trainhost
