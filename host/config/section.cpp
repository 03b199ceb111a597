#include "host/config/section.hpp"

#include "host/config/data_plugin.hpp"
#include "host/config/schema.hpp"
#include "host/support/error.hpp"
#include "host/support/secrets.hpp"
#include "host/support/text.hpp"
#include "host/support/toml.hpp"

namespace trainhost {

const Json& nested_member(const Json& table, std::string_view key) {
  const Json* value = &table;
  for (const std::string& part : split(key, '.')) value = &member(*value, part);
  return *value;
}

Section::Section(std::shared_ptr<const Document> document, const TableKind& kind,
                 const std::string& name, const Catalog& catalog, const Json& inherited)
    : ConfigTable(std::move(document), kind.named ? kind.name + "." + name : kind.name),
      kind_(&kind),
      name_(kind.named ? name : kind.name),

      schema_(kind.keys) {
  if (!is_plain_name(name_)) refuse("", "needs a name made of letters, digits, '_' and '-'");
  Json written = nested_member(this->document().root(), key());
  if (written.is_null()) written = Json::object();
  if (!written.is_object()) {
    refuse("", kind.named ? fmt::format("must be a table: write [{}.NAME] above it", kind.name)
                          : fmt::format("must be a table: write [{}]", kind.name));
  }
  if (kind.named && member(written, "enabled") == true) written.erase("enabled");
  if (kind.named && written.contains("enabled")) refuse("enabled", "must be true or false");
  if (kind.plugin_kind != nullptr) load_plugin(written, inherited, catalog);
  read(written, "");
  fill_defaults(inherited);
}

void Section::load_plugin(const Json& written, const Json& inherited, const Catalog& catalog) {
  std::string implied = kind_->named ? name_ : kind_->default_plugin;
  if (kind_->name == "data" && !written.contains("plugin") &&
      !catalog.locate(kind_->plugin_kind, name_)) {
    implied = plugin_for_files(document(), name_, catalog);
  }
  const Json plugin =
      written.value("plugin", inherited.contains("plugin") ? inherited["plugin"] : Json(implied));
  if (plugin.is_string() && plugin.get<std::string>().empty()) {
    refuse("plugin",
           fmt::format("must be set. {}", suggestion("", catalog.names(kind_->plugin_kind))));
  }
  set(schema_.front(), plugin);
  try {
    library_ =
        &catalog.load(kind_->plugin_kind, this->plugin(), document().author(key() + ".plugin"));
  } catch (const th::InputError& error) {
    trainhost::refuse("{}: [{}]: {}", document().where(key() + ".plugin"), key(), error.what());
  }
  for (const th_option& option : library_->options()) {
    if (kind_->owns(option.name)) {
      refuse("", fmt::format("uses the plugin {}, whose option '{}' is one of the host's keys",
                             library_->path(), option.name));
    }
    schema_.push_back(option);
  }
}

void Section::read(const Json& table, const std::string& prefix) {
  std::vector<std::string> known;
  for (const th_option& option : schema_) known.emplace_back(option.name);
  for (const auto& [part, value] : table.items()) {
    const std::string name = prefix + part;
    const auto is_below = [&](const std::string& each) { return each.starts_with(name + "."); };
    if (const auto found = std::ranges::find(known, name); found != known.end()) {
      set(schema_[found - known.begin()], value);
    } else if (value.is_object() && std::ranges::any_of(known, is_below)) {
      read(value, name + ".");
    } else {
      const std::string owner =
          library_ == nullptr
              ? ""
              : fmt::format(" of the {} '{}'", kind_->plugin_kind, library_->name());
      refuse(name, fmt::format("is an unknown key{}. {}", owner, suggestion(name, known)));
    }
  }
}

void Section::set(const th_option& option, const Json& value) {
  if (!kind_->owns(option.name) && has_redacted_url(value)) {
    refuse(option.name, "has a URL whose secret was not stored. Give it again with --set.");
  }
  values_[option.name] = checked_value(option, value, document(), key() + "." + option.name);
}

void Section::fill_defaults(const Json& inherited) {
  const Json preset = values_.contains("preset")
                          ? member(library_->presets(), values_["preset"].get<std::string>())
                          : Json();
  // An inherited preset has done its work, and may not be one of this plugin's.
  const bool same_plugin = member(inherited, "plugin") == member(values_, "plugin");
  for (const th_option& option : schema_) {
    if (has(option)) continue;
    Json value = nested_member(preset, option.name);
    if (value.is_null() && (same_plugin || std::string_view(option.name) != "preset")) {
      value = nested_member(inherited, option.name);
    }
    if (value.is_null()) value = default_value(option);
    if (!value.is_null()) set(option, value);
    if (value.is_null() && (option.flags & TH_OPTION_REQUIRED) != 0) {
      refuse(option.name, fmt::format("must be set: {}", option.help));
    }
  }
}

Json Section::plugin_options() const {
  Json options = Json::object();
  for (const th_option& option : library_->options()) {
    if (has(option)) options[option.name] = (*this)[option];
  }
  return options;
}

std::vector<std::pair<std::string, std::string>> Section::input_files() const {
  std::vector<std::pair<std::string, std::string>> files;
  for (const th_option& option : library_->options()) {
    const bool is_one_fixed_path =
        option.type == TH_OPTION_PATH && (option.flags & (TH_OPTION_LIST | TH_OPTION_MUTABLE)) == 0;
    if (!is_one_fixed_path || !has(option)) continue;
    const std::string path = (*this)[option];
    if (fs::is_regular_file(path)) files.emplace_back(option.name, path);
  }
  return files;
}

Json Section::to_json() const {
  Json table = Json::object();
  for (const th_option& option : schema_) {
    if (!has(option)) continue;
    Json* slot = &table;
    for (const std::string& part : split(option.name, '.')) slot = &(*slot)[part];
    *slot = (*this)[option];
  }
  return table;
}

void Section::record_default(const std::string& option, const Json& value) {
  if (!kind_->owns(option)) {
    fail("[{}] has no key '{}'", key(), option);
  }
  if (!values_.contains(option)) values_[option] = value;
}

}  // namespace trainhost
