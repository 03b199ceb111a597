// A minimal binary serialisation of structs, for the same build to read back. A struct lists its
// members in a static function `fields()`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

namespace common {

template <class Value>
void append_serialized(std::string& bytes, const Value& value) {
  if constexpr (std::is_scalar_v<Value>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  } else if constexpr (requires { value.size(); }) {
    append_serialized(bytes, static_cast<uint32_t>(value.size()));
    for (const auto& item : value) append_serialized(bytes, item);
  } else {
    std::apply([&](const auto&... field) { (append_serialized(bytes, field), ...); },
               Value::fields(value));
  }
}

template <class Value>
bool consume_serialized(std::string_view& bytes, Value& value) {
  if constexpr (std::is_scalar_v<Value>) {
    if (bytes.size() < sizeof(value)) return false;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
    bytes.remove_prefix(sizeof(value));
    return true;
  } else if constexpr (requires { value.size(); }) {
    uint32_t size = 0;
    if (!consume_serialized(bytes, size) || size > bytes.size()) return false;
    value.resize(size);
    for (auto& item : value) {
      if (!consume_serialized(bytes, item)) return false;
    }
    return true;
  } else {
    return std::apply([&](auto&... field) { return (consume_serialized(bytes, field) && ...); },
                      Value::fields(value));
  }
}

template <class Value>
std::string serialize(const Value& value) {
  std::string bytes;
  append_serialized(bytes, value);
  return bytes;
}

// Returns nothing unless the bytes are exactly one value.
template <class Value>
std::optional<Value> deserialize(std::string_view bytes) {
  Value value{};
  if (!consume_serialized(bytes, value) || !bytes.empty()) return std::nullopt;
  return value;
}

}  // namespace common
