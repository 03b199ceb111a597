// Structs as bytes, for the same build to read back. A struct lists its members in `fields()`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

namespace runners::wire {

template <class Value>
void put(std::string& bytes, const Value& value) {
  if constexpr (std::is_scalar_v<Value>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  } else if constexpr (requires { value.size(); }) {
    put(bytes, static_cast<uint32_t>(value.size()));
    for (const auto& item : value) put(bytes, item);
  } else {
    std::apply([&](const auto&... field) { (put(bytes, field), ...); }, Value::fields(value));
  }
}

template <class Value>
bool take(std::string_view& bytes, Value& value) {
  if constexpr (std::is_scalar_v<Value>) {
    if (bytes.size() < sizeof(value)) return false;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
    bytes.remove_prefix(sizeof(value));
    return true;
  } else if constexpr (requires { value.size(); }) {
    uint32_t size = 0;
    if (!take(bytes, size) || size > bytes.size()) return false;
    value.resize(size);
    for (auto& item : value) {
      if (!take(bytes, item)) return false;
    }
    return true;
  } else {
    return std::apply([&](auto&... field) { return (take(bytes, field) && ...); },
                      Value::fields(value));
  }
}

template <class Value>
std::string pack(const Value& value) {
  std::string bytes;
  put(bytes, value);
  return bytes;
}

// Nothing unless the bytes are one whole value.
template <class Value>
std::optional<Value> unpack(std::string_view bytes) {
  Value value{};
  if (!take(bytes, value) || !bytes.empty()) return std::nullopt;
  return value;
}

}  // namespace runners::wire
