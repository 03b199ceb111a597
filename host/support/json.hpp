#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace trainhost {

// Also holds configs, whose keys keep the order of their schema.
using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, which a young model may well generate, become U+FFFD.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// The member `key` of an object, or null.
inline const Json& member(const Json& object, std::string_view key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

}  // namespace trainhost
