#include "host/plugins/values.hpp"

#include <span>
#include <trainhost/error.hpp>

namespace trainhost {

const th_value* Value::find(std::string_view key) const {
  static constexpr th_value kUnset{};
  for (const th_value& item : std::span(root_.items, root_.item_count)) {
    if (th::view(item.key) == key) return &item;
  }
  return &kUnset;
}

th_value Value::convert(const Json& value) {
  if (value.is_boolean()) return {.type = TH_VALUE_BOOL, .integer = value.get<bool>() ? 1 : 0};
  if (value.is_number_integer()) return {.type = TH_VALUE_INT, .integer = value, .number = value};
  if (value.is_number()) return {.type = TH_VALUE_FLOAT, .number = value};
  if (value.is_string()) return {.type = TH_VALUE_STRING, .text = keep(value)};
  std::vector<th_value>& items = lists_.emplace_back();
  for (const auto& [key, item] : value.items()) {
    items.push_back(convert(item));
    if (value.is_object()) items.back().key = keep(key);
  }
  return {.type = value.is_object() ? TH_VALUE_TABLE : TH_VALUE_LIST,
          .items = items.data(),
          .item_count = items.size()};
}

th_string Value::keep(std::string text) { return th::borrow(texts_.emplace_back(std::move(text))); }

}  // namespace trainhost
