#pragma once

#include <memory>
#include <optional>

#include "host/config/document.hpp"
#include "host/config/tables.hpp"
#include "host/plugins/catalog.hpp"

namespace trainhost {

// One table of the config, checked, with its defaults filled in and its plugin loaded.
class Section {
 public:
  // `name` is empty unless the kind is named. `inherited` holds defaults from an earlier run.
  Section(std::shared_ptr<const Document> document, const TableKind& kind, const std::string& name,
          const Catalog& catalog, const Json& inherited = {});

  const TableKind& kind() const { return *kind_; }
  // "clm" and "task.clm"; for an unnamed table, both are its kind's name.
  const std::string& name() const { return name_; }
  const std::string& key() const { return key_; }
  const Library& library() const { return *library_; }
  // The host's keys, then the plugin's options.
  const std::vector<th_option>& schema() const { return schema_; }

  // Null if it is unset.
  const Json& operator[](const std::string& option) const { return member(values_, option); }
  bool has(const std::string& option) const { return values_.contains(option); }

  template <class Type>
  Type get(const std::string& option) const {
    return values_.at(option).get<Type>();
  }
  template <class Type>
  std::optional<Type> find(const std::string& option) const {
    return has(option) ? std::optional(get<Type>(option)) : std::nullopt;
  }

  // Sets a default that depends on other things.
  void fill(const std::string& option, const Json& value) {
    if (!has(option)) values_[option] = value;
  }

  Json plugin_options() const;
  // The plugin's options that name files on which its results depend.
  std::vector<std::string> input_file_options() const;
  // As a TOML table would parse: dotted keys are nested.
  Json to_json() const;

  // `complaint` follows the option's key, or the table's if `option` is empty.
  [[noreturn]] void refuse(const std::string& option, std::string_view complaint) const;

 private:
  void load_plugin(const Json& written, const Json& inherited, const Catalog& catalog);
  void read(const Json& table, const std::string& prefix);
  void set(const th_option& option, const Json& value);
  void fill_defaults(const Json& inherited);

  std::shared_ptr<const Document> document_;
  const TableKind* kind_;
  std::string name_;
  std::string key_;
  const Library* library_ = nullptr;
  std::vector<th_option> schema_;
  Json values_ = Json::object();
};

// The value of a dotted key in nested tables, or null.
const Json& nested_member(const Json& table, std::string_view key);

}  // namespace trainhost
