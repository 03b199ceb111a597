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
  // The host's settings. Before `resolve`, only `run` is filled in.
  const Config& config() const { return config_; }
  // model.init, which is needed before `resolve`.
  std::optional<std::string> init() const;

  // By key: "model", "task.clm". References stay valid.
  Section& section(const std::string& key);
  const Section& section(const std::string& key) const;
  const Section* find(const std::string& key) const;
  const std::list<Section>& sections() const { return sections_; }
  // The tables of a named kind, in name order.
  std::vector<Section*> all(const std::string& kind);

  // The table that the config has, or else one with only defaults, such as [metric.bleu].
  Section& implied(const std::string& kind, const std::string& name);
  // Replaces the default tokenizer with the one that `table` describes.
  void default_tokenizer(const Json& table);

  // Refuses to run the unit tests in data that someone else's run names.
  void require_trust_in_tests() const;

  Json to_json() const;
  // For a file in `folder`, with the run folder written as "." if it is that one.
  std::string to_toml(const fs::path& folder = {}) const;

 private:
  void resolve_named(const TableKind& kind);
  void require_trust_in(Author author, const std::string& key, std::string_view description) const;
  void require_trust_in_options() const;
  void record_implied_defaults();
  void bind_config();

  std::shared_ptr<const Document> document_;
  Catalog catalog_;
  Json kept_;
  std::list<Section> sections_;
  Config config_{};
  std::vector<std::string> disabled_;
};

}  // namespace trainhost
