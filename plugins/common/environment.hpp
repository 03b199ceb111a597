// Reads environment variables, by the conventions of the Python clients of MLflow and the Hub.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>

namespace env {

// An empty variable counts as unset.
inline std::string get(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? fallback : value;
}

inline bool get_flag(const char* name, bool fallback = false) {
  std::string value = get(name, fallback ? "1" : "0");
  std::ranges::transform(value, value.begin(), [](unsigned char c) { return std::tolower(c); });
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

// The fallback is also returned if the value is negative or not a number.
inline double get_number(const char* name, double fallback) {
  const std::string text = get(name);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' && number >= 0 ? number : fallback;
}

}  // namespace env
