#include "host/config/experiment.hpp"

#include <set>

#include "host/config/data_plugin.hpp"
#include "host/config/schema.hpp"
#include "host/support/error.hpp"
#include "host/support/secrets.hpp"
#include "host/support/text.hpp"
#include "host/support/toml.hpp"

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

Document with_resolved_tokenizer(Document document) {
  const bool has_init = !nested_member(document.root(), "model.init").is_null();
  const bool is_asked = nested_member(document.root(), "tokenizer.from_init") == true;
  if (is_asked && !has_init) document.refuse("tokenizer.from_init", "needs model.init");
  // These keys say how to read the run's own text, whichever tokenizer it inherits.
  const Json& written = member(document.root(), "tokenizer");
  Json table{{"from_init", true}};
  for (const char* key : {"special_tokens", "chat_template", "chat_template_kwargs"}) {
    if (written.contains(key)) table[key] = written[key];
  }
  const bool names_none =
      written.is_null() || (!written.empty() && written.size() + 1 == table.size());
  if (is_asked || (has_init && names_none)) document.replace("tokenizer", std::move(table));
  return document;
}

// Runners, rewards, loggers and monitors act outside the run. Their options can name a program to
// start, a file to write or a server to send a token to, and a runner's can turn its sandbox off.
bool is_privileged(const Section& section, const th_option& option) {
  const std::string& kind = section.kind().name;
  if (kind != "runner" && kind != "reward" && kind != "logger" && kind != "monitor") return false;
  const bool is_free_text = option.type == TH_OPTION_PATH || option.type == TH_OPTION_TABLE ||
                            (option.type == TH_OPTION_STRING && option.allowed == nullptr);
  return (is_free_text || (kind == "runner" && option.type == TH_OPTION_BOOL)) &&
         !section.kind().owns(option.name) && section[option] != default_value(option);
}

// What trust is recorded for: a setting together with the data that it was used on, since to turn a
// sandbox off for one's own tests is not to do so for a stranger's.
std::string identity(const Json& config, const std::string& key) {
  nlohmann::json data;
  for (const auto& [name, table] : member(config, "data").items()) {
    for (const char* split : {"train", "valid", "test"}) data[name][split] = member(table, split);
  }
  return json_text({data, key, nested_member(config, key)});
}

}  // namespace

Experiment::Experiment(Document document, const Catalog* catalog)
    : document_(std::make_shared<const Document>(with_resolved_tokenizer(std::move(document)))) {
  check_table_names(*document_);
  Section& run = sections_.emplace_back(document_, *find_table_kind("run"), "", catalog_);
  run.record_default("name", document_->file().stem().string());
  run.record_default("dir", resolve_path("runs", run.as<RunConfig>().name).string());
  config_.run = run.as<RunConfig>();
  catalog_ = catalog != nullptr
                 ? *catalog
                 : Catalog(config_.run.plugin_path, document_->author("run.plugin_path"));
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
    Json defaults = inherits ? heritable(kind, member(inherited, kind.name)) : Json::object();
    if (kept_.contains(kind.name)) defaults.update(kept_[kind.name]);
    sections_.emplace_back(document_, kind, "", catalog_, defaults);
  }
  require_trust_in_options();
  record_implied_defaults();
  bind_config();
}

// The defaults that follow from other keys alone.
void Experiment::record_implied_defaults() {
  if (const std::vector<Section*> data = all("data"); data.size() == 1) {
    for (Section* task : all("task")) task->record_default("data", Json::array({data[0]->name()}));
  }
  constexpr int32_t kInferred = ParallelConfig::kInferred;
  const auto axes = section("parallel").as<ParallelConfig>();
  const bool infers_another =
      axes.tensor == kInferred || axes.pipeline == kInferred || axes.context == kInferred;
  section("parallel").record_default("data", infers_another ? 1 : kInferred);
}

void Experiment::bind_config() {
  const auto bind_table = [this]<class Struct>(const char* key, Struct& table) {
    if (const Section* found = find(key)) table = found->as<Struct>();
  };
  bind_table("tokenizer", config_.tokenizer);
  bind_table("model", config_.model);
  bind_table("optimizer", config_.optimizer);
  bind_table("schedule", config_.schedule);
  bind_table("train", config_.train);
  bind_table("parallel", config_.parallel);
  bind_table("eval", config_.eval);
  bind_table("checkpoint", config_.checkpoint);
  bind_table("generate", config_.generate);
  bind_table("health", config_.health);
}

void Experiment::require_trust_in_options() const {
  const Json resolved = to_json();
  for (const Section& section : sections_) {
    for (const th_option& option : section.schema()) {
      if (!is_privileged(section, option)) continue;
      const std::string key = fmt::format("{}.{}", section.key(), option.name);
      const std::string description =
          fmt::format("{} = {}", key, toml_value(nested_member(resolved, key)));
      // A reward's program runs outside any sandbox, and a copy of the project may hold another.
      if (section.kind().name == "reward" && option.type == TH_OPTION_PATH) {
        require_trust(document_->author(key), identity(resolved, key), description);
      }
      require_trust_in(document_->author(key), key, description);
    }
  }
}

void Experiment::require_trust_in_tests() const {
  Author author = Author::kUser;
  for (const auto& [name, table] : member(document_->root(), "data").items()) {
    for (const char* split : {"train", "valid", "test"}) {
      if (!table.contains(split)) continue;
      author = std::max(author, document_->author(fmt::format("data.{}.{}", name, split)));
    }
  }
  require_trust_in(author, "", "data whose unit tests would be run");
}

void Experiment::require_trust_in(Author author, const std::string& key,
                                  std::string_view description) const {
  if (author == Author::kTrustedRun) return;
  const std::string as_resolved = identity(to_json(), key);
  // A project that has moved is known by the paths that its run stored.
  if (author == Author::kRun && !is_trusted(as_resolved)) {
    require_trust(author, identity(document_->as_stored(), key), description);
  }
  require_trust(Author::kUser, as_resolved, description);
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
      continue;
    }
    Json defaults =
        kind.name == "data" ? data_defaults_of_tasks(*document_, name, catalog_) : Json::object();
    if (const Json& kept = member(kept_, fmt::format("{}.{}", kind.name, name)); !kept.is_null()) {
      defaults.update(kept);
    }
    sections_.emplace_back(document_, kind, name, catalog_, defaults);
  }
}

const Section* Experiment::find(const std::string& key) const {
  const auto found = std::ranges::find(sections_, key, &Section::key);
  return found == sections_.end() ? nullptr : &*found;
}

const Section& Experiment::section(const std::string& key) const {
  const Section* found = find(key);
  if (found == nullptr) fail("the table [{}] was not resolved", key);
  return *found;
}

Section& Experiment::section(const std::string& key) {
  return const_cast<Section&>(std::as_const(*this).section(key));
}

std::vector<Section*> Experiment::all(const std::string& kind) {
  std::vector<Section*> found;
  for (Section& section : sections_) {
    if (section.kind().name == kind) found.push_back(&section);
  }
  return found;
}

Section& Experiment::implied(const std::string& kind, const std::string& name) {
  const std::string key = fmt::format("{}.{}", kind, name);
  if (find(key) != nullptr) return section(key);
  return sections_.emplace_back(document_, *find_table_kind(kind), name, catalog_,
                                member(kept_, key));
}

void Experiment::default_tokenizer(const Json& table) {
  section("tokenizer") = Section(document_, *find_table_kind("tokenizer"), "", catalog_, table);
}

Json Experiment::to_json() const {
  Json config = Json::object();
  for (const Section& section : sections_) {
    Json& slot = config[section.kind().name];
    (section.kind().named ? slot[section.name()] : slot) = redact_urls_in(section.to_json());
  }
  return config;
}

std::string Experiment::to_toml(const fs::path& folder) const {
  std::string text;
  for (const Section& section : sections_) {
    text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", section.key());
    for (const th_option& option : section.schema()) {
      if (!section.has(option)) continue;
      const bool is_this_folder = section.key() == "run" && section[option] == folder.string();
      text += fmt::format("{} = {}\n", option.name,
                          toml_value(is_this_folder ? "." : redact_urls_in(section[option])));
    }
  }
  for (const std::string& key : disabled_) text += fmt::format("\n[{}]\nenabled = false\n", key);
  return text;
}

}  // namespace trainhost
