#include "common/huggingface/json.hpp"

#include <fmt/format.h>

#include <trainhost/error.hpp>
#include <trainhost/limits.hpp>

#include "common/unicode.hpp"

namespace huggingface {
namespace {

constexpr size_t kMaxSteps = 100;

}  // namespace

Json parse_object(std::string_view name, std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw th::InputError(fmt::format("{} is UTF-16; save it as UTF-8", name));
  }
  if (text.starts_with("version https://git-lfs")) {
    throw th::InputError(fmt::format("{} is only a pointer; run git lfs pull", name));
  }
  if (const std::string limit = th::broken_json_limit(text); !limit.empty()) {
    throw th::InputError(fmt::format("{} {}", name, limit));
  }
  try {
    Json parsed = Json::parse(text);
    if (parsed.is_object()) return parsed;
  } catch (const Json::parse_error& error) {
    throw th::InputError(error.byte > text.size()
                             ? fmt::format("{} is cut short", name)
                             : fmt::format("{} has invalid JSON at byte {}", name, error.byte));
  }
  throw th::InputError(fmt::format("{} does not hold a JSON object", name));
}

const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string text_at(const Json& object, const char* key) {
  const Json& found = member(object, key);
  if (!found.is_string()) throw th::InputError(fmt::format("'{}' must be a string", key));
  return found.get<std::string>();
}

std::span<const Json> list_at(const Json& object, const char* key) {
  const Json& found = member(object, key);
  if (found.is_null()) return {};
  if (!found.is_array()) throw th::InputError(fmt::format("'{}' must be a list", key));
  return found.get_ref<const Json::array_t&>();
}

std::vector<const Json*> steps_of(const Json& component, const char* key) {
  if (component.is_null()) return {};
  if (text_at(component, "type") != "Sequence") return {&component};
  std::vector<const Json*> steps;
  for (const Json& inner : list_at(component, key)) {
    std::ranges::copy(steps_of(inner, key), std::back_inserter(steps));
    if (steps.size() > kMaxSteps) {
      throw th::InputError(fmt::format("there are more {} than the limit of {}", key, kMaxSteps));
    }
  }
  return steps;
}

void unimplemented(std::string_view what, std::string_view name) {
  throw th::InputError(fmt::format("the {} '{}' is not implemented", what, unicode::excerpt(name)));
}

}  // namespace huggingface
