#include "host/config/document.hpp"

#include "host/config/tables.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "host/support/toml.hpp"

namespace trainhost {
namespace {

constexpr uint64_t kMaxConfigBytes = 16'000'000;

using Path = std::vector<std::string>;

// The kind of table at `path`, if it is one such as [model] or [task.NAME].
const TableKind* table_at(const Path& path) {
  const TableKind* kind = path.empty() ? nullptr : find_table_kind(path[0]);
  return kind != nullptr && path.size() == (kind->named ? 2U : 1U) ? kind : nullptr;
}

// "gpt" and "build/gpt.so" are one plugin, with the same options.
Json plugin_name(const Json& plugin) {
  return plugin.is_string() ? Json(fs::path(plugin.get<std::string>()).stem().string()) : plugin;
}

// Drops the keys of `table` that setting `key` makes meaningless: the key's alternatives, or one
// plugin's options when another is named.
void drop_overridden(Json& table, const Path& path, const std::string& key, const Json& value) {
  const TableKind* kind = table_at(path);
  if (kind == nullptr) return;
  if (std::ranges::count(kind->alternatives, key) > 0) {
    for (const std::string& alternative : kind->alternatives) table.erase(alternative);
  }
  const std::string implied = kind->named ? path[1] : kind->default_plugin;
  if (key != "plugin" || (implied.empty() && !table.contains(key)) ||
      plugin_name(table.value(key, Json(implied))) == plugin_name(value)) {
    return;
  }
  Json kept = Json::object();
  for (const auto& [name, item] : table.items()) {
    if (kind->owns(name)) kept[name] = item;
  }
  table = kept;
}

void merge(Json& base, const Json& layer, const Path& path) {
  const bool is_blend = path.size() == 3 && path[0] == "task" && path[2] == "data";
  if (!base.is_object() || !layer.is_object() || is_blend) {
    base = layer;
    return;
  }
  for (const auto& [key, value] : layer.items()) drop_overridden(base, path, key, value);
  for (const auto& [key, value] : layer.items()) {
    Path inner = path;
    inner.push_back(key);
    merge(base[key], value, inner);
  }
}

Path parse_key(const std::string& key) {
  const std::optional<Json> nested = parse_toml_value(fmt::format("{{ {} = 0 }}", key));
  if (!nested) refuse("--set: '{}' is not a key such as train.steps", key);
  Path path;
  for (const Json* table = &*nested; table->is_object(); table = &table->front()) {
    path.push_back(table->begin().key());
  }
  return path;
}

// It errs on the side of yes, since whoever made the folder may have left out any of its files.
bool lies_in_a_run(const fs::path& file, const Json& config) {
  const fs::path folder = fs::absolute(file).parent_path();
  if (!expand_glob(folder / "checkpoints/step-*/manifest.json").empty()) return true;
  return file.filename() == "config.toml" &&
         (member(member(config, "run"), "dir") == "." || fs::exists(folder / "status.json"));
}

}  // namespace

Document Document::load(const fs::path& file) { return load(file, {}, Author::kUser); }

Document Document::load(const fs::path& file, std::vector<fs::path> extended_by, Author author) {
  Document own;
  own.file_ = file;
  const fs::path folder = fs::absolute(file).parent_path();
  if (fs::is_regular_file(file) && fs::file_size(file) > kMaxConfigBytes) {
    trainhost::refuse("{} is no config: it is larger than {}", file, as_bytes(kMaxConfigBytes));
  }
  own.root_ = parse_toml(read_file(file), file, [&](const std::string& key, int line) {
    own.origins_[key] = {fmt::format("{}:{}", file, line), folder};
  });
  if (own.root_.empty()) trainhost::refuse("the config {} is empty", file);
  if (author == Author::kRun || lies_in_a_run(file, own.root_)) {
    own.author_ = Author::kRun;
    own.as_stored_ = own.root_;
    for (auto& [key, origin] : own.origins_) origin.author = Author::kRun;
  }
  if (!own.root_.contains("extends")) return own;

  const Json parent = own.root_["extends"];
  own.root_.erase("extends");
  if (!parent.is_string()) own.refuse("extends", "must be the path of another config");
  const fs::path parent_file = resolve_path(folder, parent);
  if (!fs::exists(parent_file)) {
    own.refuse("extends", fmt::format("names {}, which does not exist", parent_file));
  }
  extended_by.push_back(fs::canonical(file));
  if (std::ranges::count(extended_by, fs::canonical(parent_file)) > 0) {
    own.refuse("extends", fmt::format("leads in a circle, back to {}", parent_file));
  }
  Document merged = load(parent_file, extended_by, own.author_);
  merge(merged.root_, own.root_, {});
  for (auto& [key, origin] : own.origins_) merged.origins_[key] = std::move(origin);
  merged.file_ = file;
  return merged;
}

Document Document::from_resolved(Json config, const fs::path& source, Author author) {
  Document document;
  document.author_ = author;
  if (author == Author::kRun) document.as_stored_ = config;
  document.root_ = std::move(config);
  document.file_ = source;
  return document;
}

void Document::set(std::vector<std::string> assignments) {
  // A change of plugin goes first, so that it cannot drop options set for the new one.
  std::ranges::stable_partition(assignments, [](const std::string& each) {
    return each.substr(0, each.find('=')).ends_with(".plugin");
  });
  for (const std::string& assignment : assignments) assign(assignment);
}

void Document::assign(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) trainhost::refuse("--set takes KEY=VALUE, not '{}'", assignment);
  const Path path = parse_key(assignment.substr(0, equals));
  const std::string text = assignment.substr(equals + 1);
  const Json value = parse_toml_value(text).value_or(text);

  const Path outer(path.begin(), path.end() - 1);
  Json* table = &root_;
  for (const std::string& part : outer) {
    table = &(*table)[part];
    if (!table->is_object()) *table = Json::object();
  }
  drop_overridden(*table, outer, path.back(), value);
  merge((*table)[path.back()], value, path);

  const std::string key = fmt::to_string(fmt::join(path, "."));
  const Origin command_line{"--set", fs::current_path()};
  const std::function<void(const std::string&, const Json&)> claim = [&](const std::string& name,
                                                                         const Json& set) {
    origins_[name] = command_line;
    if (!set.is_object()) return;
    for (const auto& [inner, item] : set.items()) claim(fmt::format("{}.{}", name, inner), item);
  };
  claim(key, value);
}

Document::Origin Document::origin(std::string key) const {
  while (!origins_.contains(key)) {
    const size_t dot = key.rfind('.');
    if (dot == std::string::npos) return {file_, fs::absolute(file_).parent_path()};
    key.resize(dot);
  }
  return origins_.at(key);
}

Author Document::author(const std::string& key) const {
  // Setting one key of a table leaves the others the run's, so the origin of the table is no guide.
  const auto written = origins_.find(key);
  const Author author = written == origins_.end() ? author_ : written->second.author;
  return author == Author::kRun && is_run_trusted_ ? Author::kTrustedRun : author;
}

void Document::refuse(const std::string& key, std::string_view complaint) const {
  trainhost::refuse("{}: {} {}", where(key), key, complaint);
}

}  // namespace trainhost
