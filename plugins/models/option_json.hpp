// Options as JSON, which is the form of a config.json and of a table among the options.
#pragma once

#include <nlohmann/json.hpp>
#include <trainhost/plugin.hpp>

namespace models {

// An option that is unset gives null.
inline nlohmann::json as_json(const th_value& value) {
  switch (value.type) {
    case TH_VALUE_UNSET:
      return nullptr;
    case TH_VALUE_BOOL:
      return value.integer != 0;
    case TH_VALUE_INT:
      return value.integer;
    case TH_VALUE_FLOAT:
      return value.number;
    case TH_VALUE_STRING:
      return th::view(value.text);
    default:
      const bool is_list = value.type == TH_VALUE_LIST;
      auto all = is_list ? nlohmann::json::array() : nlohmann::json::object();
      for (const th_value& item : std::span(value.items, value.item_count)) {
        (is_list ? all.emplace_back() : all[th::view(item.key)]) = as_json(item);
      }
      return all;
  }
}

}  // namespace models
