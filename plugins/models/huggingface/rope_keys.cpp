#include "models/huggingface/rope_keys.hpp"

#include "models/families/settings.hpp"
#include "models/rotary.hpp"

namespace models::huggingface {

using families::Json;
using families::value_in;

void normalize_rope_keys(const families::Family& family, const Json& context, Json& config) {
  const char* key = value_in(config, "rope_scaling").empty() ? "rope_parameters" : "rope_scaling";
  const Json table = value_in(config, key, Json::object());
  if (!table.is_object() || std::ranges::any_of(table, &Json::is_object)) {
    families::refuse(key, table);
  }
  for (const auto& [inner, option] :
       {std::pair{"rope_theta", "rotary_base"}, {"partial_rotary_factor", "rotary_share"}}) {
    const families::Setting* setting = family.setting_of(option);
    if (table.contains(inner)) config[setting == nullptr ? inner : setting->keys[0]] = table[inner];
  }

  Json& scaling = config["rope_scaling"] = nullptr;
  const Json type = value_in(table, "rope_type", value_in(table, "type", "default"));
  if (type == "default") return;
  const std::vector<std::string>* keys = rotary_scaling_keys(type);
  if (keys == nullptr || family.setting_of("rotary_scaling") == nullptr) {
    families::refuse(key, table);
  }
  scaling["rope_type"] = type;
  for (const std::string& each : *keys) {
    if (const Json value = value_in(table, each); !value.is_null()) scaling[each] = value;
  }
  if (std::ranges::count(*keys, kOriginalContext) == 0) return;
  // What transformers derives from the context is written down, since the user may change that.
  const Json original =
      value_in(config, kOriginalContext, value_in(table, kOriginalContext, context));
  scaling[kOriginalContext] = original;
  scaling.emplace("factor", context.get<double>() / std::max(original.get<double>(), 1.0));
}

}  // namespace models::huggingface
