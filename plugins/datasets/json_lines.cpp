#include "datasets/json_lines.hpp"

#include <fmt/format.h>

#include "datasets/json_nesting.hpp"
#include "tokenizers/unicode.hpp"

namespace datasets {
namespace {

using nlohmann::json;

constexpr size_t kMaxFieldsListed = 30;

const json* child(const json& parent, std::string_view name) {
  if (parent.is_array()) {
    const size_t index = unicode::integer<size_t>(name).value_or(parent.size());
    return index < parent.size() ? &parent[index] : nullptr;
  }
  const auto found = parent.find(name);
  return found == parent.end() ? nullptr : &*found;
}

// What `value`, which lies at the path `prefix`, has instead of the field that was asked for.
std::string describe_contents(const json& value, std::string_view prefix) {
  const std::string owner = prefix.empty() ? "the line" : fmt::format("'{}'", prefix);
  if (value.is_array()) return fmt::format("{} is a list of {}", owner, value.size());
  if (!value.is_object()) return fmt::format("{} has the type {}", owner, value.type_name());
  if (value.empty()) return owner + " has no fields";
  std::string names;
  size_t listed = 0;
  for (const auto& field : value.items()) {
    if (listed++ == kMaxFieldsListed) return fmt::format("{} has {}, ...", owner, names);
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", unicode::excerpt(field.key()));
  }
  return fmt::format("{} has {}", owner, names);
}

}  // namespace

std::optional<json> next_object(LineReader& lines, const th::RecordSink& sink) {
  while (const auto line = lines.next()) {
    if (unicode::trimmed(*line).empty()) {
      sink.skip("blank line");
      continue;
    }
    if (nests_too_deep(*line)) {
      lines.fail(fmt::format("the JSON nests deeper than the limit of {} levels", kMaxJsonNesting));
    }
    std::string fault;
    try {
      json value = json::parse(*line);
      if (value.is_object()) return value;
      fault = fmt::format("found a JSON {}", value.type_name());
    } catch (const json::parse_error& error) {
      fault = error.byte > line->size() ? "the JSON is unfinished"
                                        : fmt::format("invalid JSON at byte {}", error.byte);
    } catch (const json::out_of_range&) {
      fault = "a number is too large";
    }
    lines.fail(fault + "; each line must hold one whole JSON object");
  }
  return std::nullopt;
}

const json& field_of(const json& object, std::string_view path, const LineReader& lines,
                     std::string_view option) {
  if (const json* whole = child(object, path)) return *whole;
  const json* value = &object;
  std::string_view prefix;
  for (const std::string_view name : unicode::split(path, '.')) {
    const json* next = child(*value, name);
    if (next == nullptr) {
      lines.fail(fmt::format("no field '{}': {}; set `{}`", path, describe_contents(*value, prefix),
                             option));
    }
    value = next;
    prefix = path.substr(0, name.data() - path.data() + name.size());
  }
  return *value;
}

std::string_view string_in(const json& value, std::string_view path, const LineReader& lines) {
  if (!value.is_string()) {
    lines.fail(fmt::format("the field '{}' is not text: {}", path, describe_contents(value, path)));
  }
  return value.get_ref<const std::string&>();
}

}  // namespace datasets
