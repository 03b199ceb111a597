#pragma once

#include <list>

#include "host/config/section.hpp"

namespace trainhost {

// A whole config. Making one checks only [run], which says where the run's checkpoints are; they
// decide what `resolve` inherits.
class Experiment {
 public:
  // Plugins are found through `catalog` if it is given, and else through run.plugin_path.
  explicit Experiment(Document document, const Catalog* catalog = nullptr);

  // Before `resolve`: gives values to options that the config leaves unset, by table's key.
  void keep(Json options) { kept_ = std::move(options); }
  // Checks the other tables, but for the kinds in `unneeded`. The model's options and the tokenizer
  // default to those of `inherited`, an earlier run's resolved config.
  void resolve(const Json& inherited = {}, const std::vector<std::string>& unneeded = {});

  const Document& document() const { return *document_; }
  const Catalog& catalog() const { return catalog_; }
  // model.init, which is needed before `resolve`.
  std::optional<std::string> init() const;
  fs::path run_folder() const { return (*this)["run"].get<std::string>("dir"); }
  uint64_t seed() const { return (*this)["run"].get<int64_t>("seed"); }

  // By key: "model", "task.clm". References stay valid.
  Section& operator[](const std::string& key);
  const Section& operator[](const std::string& key) const;
  const Section* find(const std::string& key) const;
  const std::list<Section>& sections() const { return sections_; }
  // The tables of a named kind, in name order.
  std::vector<Section*> all(const std::string& kind);

  // The table that the config has, or else one with only defaults, such as [metric.bleu].
  const Section& implied(const std::string& kind, const std::string& name);
  // Replaces the default tokenizer with the one that `table` describes.
  void default_tokenizer(const Json& table);

  // Refuses to run the unit tests in data that someone else's run names.
  void admit_unit_tests() const;

  Json to_json() const;
  // For a file in `folder`, with the run folder written as "." if it is that one.
  std::string to_toml(const fs::path& folder = {}) const;

 private:
  void resolve_named(const TableKind& kind);
  void admit_powerful_options() const;
  void admit(Author author, const std::string& key, std::string_view description) const;

  std::shared_ptr<const Document> document_;
  Catalog catalog_;
  Json kept_;
  std::list<Section> sections_;
  std::vector<std::string> disabled_;
};

}  // namespace trainhost
