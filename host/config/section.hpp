#pragma once

#include <memory>
#include <optional>

#include "host/config/config.hpp"
#include "host/config/tables.hpp"
#include "host/plugins/catalog.hpp"

namespace trainhost {

// One table of the config, checked, with its defaults filled in and its plugin loaded.
class Section : public ConfigTable {
 public:
  // `name` is empty unless the kind is named. `inherited` holds defaults from an earlier run.
  Section(std::shared_ptr<const Document> document, const TableKind& kind, const std::string& name,
          const Catalog& catalog, const Json& inherited = {});

  const TableKind& kind() const { return *kind_; }
  // "clm" for [task.clm]. For an unnamed table, the name of its kind.
  const std::string& name() const { return name_; }
  const Library& library() const { return *library_; }
  // The host's keys, then the plugin's options.
  const std::vector<th_option>& schema() const { return schema_; }

  // The host's keys, as the table's struct from config.hpp.
  template <class Struct>
  Struct as() const;

  // For code that goes through the whole schema. The value is null if the option is unset.
  const Json& operator[](const th_option& option) const { return member(values_, option.name); }
  bool has(const th_option& option) const { return values_.contains(option.name); }

  // Records the default that was worked out for one of the host's keys, unless the key is set, so
  // that the run's stored config has it.
  void record_default(const std::string& option, const Json& value);

  // The plugin's name or path, as written.
  std::string plugin() const { return values_.at("plugin"); }
  Json plugin_options() const;
  // The files on which the plugin's results depend, by the option that names each.
  std::vector<std::pair<std::string, std::string>> input_files() const;
  // As a TOML table would parse: dotted keys are nested.
  Json to_json() const;

 private:
  void load_plugin(const Json& written, const Json& inherited, const Catalog& catalog);
  void read(const Json& table, const std::string& prefix);
  void set(const th_option& option, const Json& value);
  void fill_defaults(const Json& inherited);

  const TableKind* kind_;
  std::string name_;

  const Library* library_ = nullptr;
  std::vector<th_option> schema_;
  Json values_ = Json::object();
};

// The value of a dotted key in nested tables, or null.
const Json& nested_member(const Json& table, std::string_view key);

}  // namespace trainhost
