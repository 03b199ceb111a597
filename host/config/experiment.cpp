#include "host/config/experiment.hpp"

#include <set>

#include "host/config/schema.hpp"
#include "host/config/toml.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

constexpr std::array kDefaultLoggers{"console", "jsonl"};

void check_table_names(const Document& document) {
  std::vector<std::string> known;
  for (const TableKind& kind : table_kinds()) known.push_back(kind.name);
  for (const auto& [name, table] : document.root().items()) {
    if (find_table_kind(name) == nullptr) {
      document.refuse(name, fmt::format("is an unknown table. {}", suggestion(name, known)));
    }
  }
}

// What another run's table passes on: its plugin's options, and the plugin by name alone, so that
// a checkpoint from someone else can never point at a library to load.
Json heritable(const TableKind& kind, const Json& table) {
  Json passed = Json::object();
  for (const auto& [key, value] : table.items()) {
    if (!kind.owns(key)) passed[key] = value;
  }
  if (table.contains("plugin")) {
    const std::string file = fs::path(table["plugin"].get<std::string>()).filename();
    passed["plugin"] = file.substr(0, file.find(".so"));
  }
  return passed;
}

Document with_tokenizer_settled(Document document) {
  const bool has_init = !nested_member(document.root(), "model.init").is_null();
  const bool is_asked = nested_member(document.root(), "tokenizer.from_init") == true;
  if (is_asked && !has_init) document.refuse("tokenizer.from_init", "needs model.init");
  if (is_asked || (has_init && !document.root().contains("tokenizer"))) {
    document.replace("tokenizer", {{"from_init", true}});
  }
  return document;
}

}  // namespace

Experiment::Experiment(Document document)
    : document_(std::make_shared<const Document>(with_tokenizer_settled(std::move(document)))) {
  check_table_names(*document_);
  Section& run = sections_.emplace_back(document_, *find_table_kind("run"), "", catalog_);
  run.fill("name", document_->file().stem().string());
  run.fill("dir", resolve_path("runs", run["name"]).string());
  catalog_ = Catalog(run.get<std::vector<std::string>>("plugin_path"));
}

std::optional<std::string> Experiment::init() const {
  const Json& written = nested_member(document_->root(), "model.init");
  if (written.is_null()) return std::nullopt;
  return checked_value({.type = TH_OPTION_PATH, .flags = kMayBeOnHub}, written, *document_,
                       "model.init")
      .get<std::string>();
}

void Experiment::resolve(const Json& inherited, const std::vector<std::string>& unneeded) {
  for (const TableKind& kind : table_kinds()) {
    if (kind.name == "run" || std::ranges::count(unneeded, kind.name) > 0) continue;
    if (kind.named) {
      resolve_named(kind);
      continue;
    }
    const bool inherits =
        kind.name == "model" || nested_member(document_->root(), kind.name + ".from_init") == true;
    sections_.emplace_back(document_, kind, "", catalog_,
                           inherits ? heritable(kind, member(inherited, kind.name)) : Json());
  }
}

void Experiment::resolve_named(const TableKind& kind) {
  const Json& tables = member(document_->root(), kind.name);
  if (!tables.is_null() && !tables.is_object()) {
    document_->refuse(kind.name, fmt::format("must be written as [{}.NAME]", kind.name));
  }
  std::set<std::string> names;
  if (kind.name == "logger") names.insert(kDefaultLoggers.begin(), kDefaultLoggers.end());
  for (const auto& [name, table] : tables.items()) names.insert(name);
  for (const std::string& name : names) {
    if (member(member(tables, name), "enabled") == false) {
      disabled_.push_back(fmt::format("{}.{}", kind.name, toml_key(name)));
    } else {
      sections_.emplace_back(document_, kind, name, catalog_);
    }
  }
}

const Section* Experiment::find(const std::string& key) const {
  const auto found = std::ranges::find(sections_, key, &Section::key);
  return found == sections_.end() ? nullptr : &*found;
}

const Section& Experiment::operator[](const std::string& key) const {
  const Section* found = find(key);
  if (found == nullptr) fail("the table [{}] was not resolved", key);
  return *found;
}

Section& Experiment::operator[](const std::string& key) {
  return const_cast<Section&>(std::as_const(*this)[key]);
}

std::vector<Section*> Experiment::all(const std::string& kind) {
  std::vector<Section*> found;
  for (Section& section : sections_) {
    if (section.kind().name == kind) found.push_back(&section);
  }
  return found;
}

const Section& Experiment::implied(const std::string& kind, const std::string& name) {
  if (const Section* written = find(fmt::format("{}.{}", kind, name))) return *written;
  return sections_.emplace_back(document_, *find_table_kind(kind), name, catalog_);
}

void Experiment::default_tokenizer(const Json& table) {
  (*this)["tokenizer"] = Section(document_, *find_table_kind("tokenizer"), "", catalog_, table);
}

Json Experiment::to_json() const {
  Json config = Json::object();
  for (const Section& section : sections_) {
    Json& slot = config[section.kind().name];
    (section.kind().named ? slot[section.name()] : slot) = section.to_json();
  }
  return config;
}

std::string Experiment::to_toml(const fs::path& folder) const {
  std::string text;
  for (const Section& section : sections_) {
    text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", section.key());
    for (const th_option& option : section.schema()) {
      if (!section.has(option.name)) continue;
      const bool is_this_folder = section.key() == "run" && section[option.name] == folder.string();
      text += fmt::format("{} = {}\n", option.name,
                          toml_value(is_this_folder ? "." : section[option.name]));
    }
  }
  for (const std::string& key : disabled_) text += fmt::format("\n[{}]\nenabled = false\n", key);
  return text;
}

}  // namespace trainhost
