#include "common/rows/fields.hpp"

#include <fmt/format.h>

#include <textio/names.hpp>

#include "common/unicode.hpp"

namespace rows {
namespace {

// For an error message: describes what `value`, at the path `prefix`, contains.
std::string describe_contents(const Json& value, std::string_view prefix) {
  const std::string owner = prefix.empty() ? "the row" : fmt::format("'{}'", prefix);
  if (value.is_array()) return fmt::format("{} is a list of {}", owner, value.size());
  if (!value.is_object()) return fmt::format("{} has the type {}", owner, value.type_name());
  if (value.empty()) return owner + " has no fields";
  Names names;
  for (const auto& field : value.items()) names.push_back(field.key());
  return fmt::format("{} has {}", owner, list_names(names));
}

}  // namespace

const Json* find_field(const Json& row, std::string_view name) {
  if (row.is_array()) {
    const size_t index = unicode::integer<size_t>(name).value_or(row.size());
    return index < row.size() ? &row[index] : nullptr;
  }
  if (!row.is_object()) return nullptr;
  if (const auto exact = row.find(name); exact != row.end()) return &*exact;
  for (const auto& [key, value] : row.get_ref<const Json::object_t&>()) {
    if (textio::same_name(unicode::trimmed(key), name)) return &value;
  }
  return nullptr;
}

const Json& field_of(const Json& row, std::string_view path, const textio::Position& position,
                     std::string_view option) {
  if (const Json* whole = find_field(row, path)) return *whole;
  const Json* value = &row;
  std::string_view prefix;
  for (const std::string_view name : unicode::split(path, '.')) {
    const Json* next = find_field(*value, name);
    if (next == nullptr) {
      position.fail(fmt::format("no field '{}': {}{}", path, describe_contents(*value, prefix),
                                option.empty() ? "" : fmt::format("; set `{}`", option)));
    }
    value = next;
    prefix = path.substr(0, name.data() - path.data() + name.size());
  }
  return *value;
}

std::optional<std::string> text_in(const Json& value, std::string_view path,
                                   const textio::Position& position) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null()) return std::nullopt;
  if (value.is_number() || value.is_boolean()) return value.dump();
  position.fail(
      fmt::format("the field '{}' is not text: {}", path, describe_contents(value, path)));
}

std::string list_names(const Names& names) {
  constexpr size_t kMaxListed = 30;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMaxListed); ++i) {
    list += fmt::format("{}'{}'", i == 0 ? "" : ", ", unicode::excerpt(names[i]));
  }
  return names.size() > kMaxListed ? list + ", ..." : list;
}

}  // namespace rows
