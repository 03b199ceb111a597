#include "host/support/toml.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>
#include <textio/line_reader.hpp>

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

Json convert(const toml::node& node, const std::string& path, const KeyLine& on_key) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) {
      const std::string inner = (path.empty() ? "" : path + ".") + std::string(key.str());
      if (on_key) on_key(inner, static_cast<int>(key.source().begin.line));
      object[std::string(key.str())] = convert(value, inner, on_key);
    }
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& item : *array) list.push_back(convert(item, path, {}));
    return list;
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  // No option is a date, so one can only be meant as a name.
  std::ostringstream date;
  node.visit([&](const auto& value) { date << value; });
  return date.str();
}

// toml++ limits the nesting of values but not of dotted keys, whose tables it frees recursively.
bool has_endless_key(std::string_view text) {
  constexpr int kMaxDots = 1000;
  int dots = 0;
  return std::ranges::any_of(text, [&](char letter) {
    dots = letter == '\n' || letter == ',' ? 0 : dots + static_cast<int>(letter == '.');
    return dots > kMaxDots;
  });
}

std::string decode_config(std::string_view bytes, const std::string& file) {
  textio::LineReader lines(file, textio::from_memory(std::string(bytes)));
  std::string text;
  while (const auto line = lines.next()) text.append(*line).push_back('\n');
  return text;
}

}  // namespace

Json parse_toml(std::string_view bytes, const std::string& file, const KeyLine& on_key) {
  const std::string text = decode_config(bytes, file);
  if (has_endless_key(text)) refuse("{} has a dotted key of endless depth", file);
  try {
    return convert(toml::parse(text), "", on_key);
  } catch (const toml::parse_error& error) {
    refuse("{}:{}: {}", file, error.source().begin.line, error.description());
  }
}

std::optional<Json> parse_toml_value(std::string_view text) {
  try {
    const toml::table table = toml::parse(fmt::format("value = {}", text));
    if (table.size() != 1) return std::nullopt;
    return convert(table, "", {}).at("value");
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

std::string toml_key(const std::string& key) { return is_plain_name(key) ? key : toml_value(key); }

std::string toml_value(const Json& value) {
  std::vector<std::string> parts;
  if (value.is_array()) {
    for (const Json& item : value) parts.push_back(toml_value(item));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  if (value.is_object()) {
    for (const auto& [key, item] : value.items()) {
      parts.push_back(fmt::format("{} = {}", toml_key(key), toml_value(item)));
    }
    return parts.empty() ? "{}" : fmt::format("{{ {} }}", fmt::join(parts, ", "));
  }
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    return fmt::to_string(value.get<double>());
  }
  // Otherwise JSON's scalars are TOML's too, but for DEL, which TOML wants escaped.
  std::string text = json_text(value);
  for (size_t at = 0; (at = text.find('\x7f', at)) != std::string::npos;) {
    text.replace(at, 1, "\\u007f");
  }
  return text;
}

}  // namespace trainhost
