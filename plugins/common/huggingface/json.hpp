// Reading the JSON of a tokenizer's files, in which null stands for the default.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace huggingface {

using Json = nlohmann::json;

// The object in the file `name`.
Json parse_object(std::string_view name, std::string_view text);

// Null if there is none.
const Json& member(const Json& object, const char* key);

template <class Type>
Type setting(const Json& object, const char* key, Type fallback) {
  const Json& found = member(object, key);
  return found.is_null() ? std::move(fallback) : found.get<Type>();
}

std::string text_at(const Json& object, const char* key);
std::span<const Json> list_at(const Json& object, const char* key);

// The steps of a component such as a normalizer, with each "Sequence" flattened to the list under
// its `key`.
std::vector<const Json*> steps_of(const Json& component, const char* key);

// Throws th::InputError: "the normalizer 'Nmt' is not implemented".
[[noreturn]] void unimplemented(std::string_view what, std::string_view name);

}  // namespace huggingface
