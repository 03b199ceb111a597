#include "tools/schema/json_schema.hpp"

#include "host/config/schema.hpp"
#include "host/support/text.hpp"
#include "tools/common/listing.hpp"

namespace trainhost {
namespace {

Json of_type(const char* type) { return {{"type", type}}; }
Json any_of(Json::array_t choices) { return {{"anyOf", std::move(choices)}}; }
Json list_of(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json table_of(const Json& item) { return {{"type", "object"}, {"additionalProperties", item}}; }
Json one_or_list_of(const Json& item) { return any_of({item, list_of(item)}); }
Json having(const char* key) { return {{"required", {key}}}; }
Json with(const std::string& key, const Json& rule) { return {{"properties", {{key, rule}}}}; }
Json when(const Json& condition, const Json& rule) { return {{"if", condition}, {"then", rule}}; }
Json unless(const Json& condition, const Json& rule) { return when({{"not", condition}}, rule); }

Json pair_of(const Json& first, const Json& second) {
  return {
      {"type", "array"}, {"items", Json::array({first, second})}, {"minItems", 2}, {"maxItems", 2}};
}

Json number(const char* type, const th_option& option) {
  Json rule = of_type(type);
  if (const std::optional<Interval> range = interval_of(option)) {
    if (std::isfinite(range->low))
      rule[range->has_low ? "minimum" : "exclusiveMinimum"] = range->low;
    if (std::isfinite(range->high))
      rule[range->has_high ? "maximum" : "exclusiveMaximum"] = range->high;
  }
  return rule;
}

Json knots(const th_option& option) {
  const Json value = number("number", option);
  return any_of({value, list_of(pair_of(of_type("number"), value))});
}

Json item_rule(const th_option& option) {
  const Json texts = one_or_list_of(of_type("string"));
  switch (option.type) {
    case TH_OPTION_BOOL:
      return of_type("boolean");
    case TH_OPTION_INT:
      return number("integer", option);
    case TH_OPTION_FLOAT:
      return number("number", option);
    case TH_OPTION_KNOTS:
      return knots(option);
    case TH_OPTION_TABLE:
      return of_type("object");
    case kFilesOption:
      return any_of({texts, table_of(texts), number("number", {.allowed = "(0, inf)"})});
    case TH_OPTION_WEIGHTS:
      return any_of({texts, table_of(knots({.allowed = "[0, inf)"}))});
    case kPairOption:
      return any_of({of_type("string"), pair_of(of_type("string"), of_type("string"))});
    default:
      return option.allowed == nullptr ? of_type("string")
                                       : Json{{"enum", split(option.allowed, '|')}};
  }
}

// A dotted name is a key in a table within the table.
void add_options(Json& table, const std::vector<th_option>& options) {
  for (const th_option& option : options) {
    Json* rule = &table;
    for (const std::string& part : split(option.name, '.')) {
      if (rule->is_null()) *rule = table_of(false);
      rule = &(*rule)["properties"][part];
    }
    const Json item = item_rule(option);
    *rule = (option.flags & TH_OPTION_LIST) != 0 ? one_or_list_of(item) : item;
    (*rule)["description"] = option.help;
    if (option.fallback != nullptr) (*rule)["default"] = default_value(option);
  }
}

Json host_keys(const TableKind& kind) {
  Json table = table_of(kind.plugin_kind != nullptr);
  add_options(table, kind.keys);
  if (kind.named) {
    table["properties"]["enabled"] = {{"type", "boolean"}, {"description", "false turns it off"}};
  }
  return table;
}

// All the keys that a table may have if it uses this plugin.
Json plugin_keys(const TableKind& kind, const Library& plugin) {
  Json table = table_of(false);
  table["description"] = plugin.descriptor().summary;
  const Json owned = host_keys(kind)["properties"];
  for (const auto& [key, checked_elsewhere] : owned.items())
    table["properties"][key] = Json::object();
  add_options(table, plugin.options());
  return table;
}

struct Rules {
  Json definitions;
  // By table: what always holds, and what holds in a file that stands alone.
  Json always;
  Json alone;

  void add(const TableKind& kind) {
    Json table = host_keys(kind);
    Json lone_table = Json::object();
    Json by_own_name = Json::object();
    std::vector<std::string> names;
    for (const auto& [name, plugin] : plugins_for(kind)) {
      names.push_back(name);
      const std::string id = kind.name + "." + name;
      definitions[id] = plugin_keys(kind, *plugin);
      const Json keys{{"$ref", "#/definitions/" + id}};
      Json is_named = with("plugin", {{"const", name}});
      is_named.update(having("plugin"));
      table["allOf"].push_back(when(is_named, keys));
      by_own_name[name] = unless(having("plugin"), keys);
      if (name == kind.default_plugin) {
        lone_table =
            unless(any_of({having("plugin"), having("from_init"), having("special_tokens")}), keys);
      }
    }
    always[kind.name] = kind.named ? table_of(table) : table;
    if (names.empty()) return;
    lone_table.update(with("plugin", any_of({{{"enum", names}}, {{"pattern", "\\.so$"}}})));
    if (!kind.named) {
      alone[kind.name] = lone_table;
      return;
    }
    // A table that does not name a plugin must have the name of one, or files to tell one by.
    Json told = any_of({having("plugin"), having("enabled")});
    if (kind.name == "data")
      told = any_of({told, having("train"), having("valid"), having("test")});
    alone[kind.name] = {{"allOf", Json::array({table_of(lone_table)})},
                        {"properties", by_own_name},
                        {"additionalProperties", told}};
  }
};

}  // namespace

Json config_json_schema() {
  Rules rules{Json::object(), Json::object(), Json::object()};
  rules.always["extends"] = {{"type", "string"}, {"description", "A config to inherit from"}};
  for (const TableKind& kind : table_kinds()) rules.add(kind);
  Json has_own_plugins = with("run", having("plugin_path"));
  has_own_plugins.update(having("run"));

  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
              {"title", "trainhost config"}};
  schema.update(table_of(false));
  schema["properties"] = rules.always;
  schema.update(
      unless(any_of({having("extends"), has_own_plugins}), {{"properties", rules.alone}}));
  schema["definitions"] = rules.definitions;
  return schema;
}

}  // namespace trainhost
