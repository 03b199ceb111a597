#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

namespace loggers {

using Json = nlohmann::json;

// A model may generate bytes that are not UTF-8. They become U+FFFD.
inline std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// JSON has no NaN or infinity. Protocol buffers and Python's float() read them from these strings.
inline Json number_or_name(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "NaN";
  return value > 0 ? "Infinity" : "-Infinity";
}

}  // namespace loggers
