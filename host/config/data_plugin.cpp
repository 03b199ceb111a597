#include "host/config/data_plugin.hpp"

#include <trainhost/dataset.h>
#include <trainhost/task.h>

#include <set>
#include <textio/names.hpp>

#include "host/config/schema.hpp"
#include "host/config/tables.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "host/support/toml.hpp"

namespace trainhost {
namespace {

std::string ending_of(const fs::path& path) {
  fs::path name = textio::fold_case(path.filename().string());
  if (name.extension() == ".gz" || name.extension() == ".zst") name = name.stem();
  return name.extension();
}

// `files` is not checked yet: it may be a path, a list, a table by language, or anything else.
void collect_endings(const Json& files, const fs::path& folder, std::set<std::string>& endings) {
  if (files.is_structured()) {
    for (const Json& each : files) collect_endings(each, folder, endings);
  }
  if (!files.is_string()) return;
  const fs::path pattern = resolve_path(folder, files);
  const std::vector<fs::path> paths = expand_glob(pattern);
  if (paths.empty()) endings.insert(ending_of(pattern));
  for (const fs::path& path : paths) endings.insert(ending_of(path));
}

// `task` is a [task] table that is not checked yet.
bool reads(const Json& task, const std::string& data_name) {
  const Json& names = member(task, "data");
  const bool is_named =
      names.is_null() || names.contains(data_name) ||
      std::ranges::any_of(names, [&](const Json& each) { return each == data_name; });
  return is_named && member(task, "enabled") != false;
}

// Whether a task with `from` and `to` reads the table, whose files have no language of their own.
bool is_read_as_pairs(const Json& config, const std::string& name) {
  const Json& data = member(member(config, "data"), name);
  if (data.contains("lang") || member(data, "train").is_object()) return false;
  return std::ranges::any_of(member(config, "task"), [&](const Json& task) {
    return reads(task, name) && (task.contains("to") || task.contains("pairs"));
  });
}

std::set<std::string> plugins_listing(const std::string& ending, const char* th_dataset::* list,
                                      const Catalog& catalog) {
  std::set<std::string> found;
  for (const std::string& name : catalog.names(TH_KIND_DATASET)) {
    const void* functions = catalog.load(TH_KIND_DATASET, name).descriptor().functions;
    const char* listed = th::current(*static_cast<const th_dataset*>(functions)).*list;
    if (listed != nullptr && std::ranges::count(split(listed, ' '), ending) > 0) found.insert(name);
  }
  return found;
}

}  // namespace

std::string plugin_for_files(const Document& document, const std::string& name,
                             const Catalog& catalog) {
  const std::string key = "data." + name;
  const auto ask_for_plugin = [&](const std::string& cause) {
    document.refuse(key + ".plugin",
                    fmt::format("must be set: there is no dataset plugin '{}', and {}. {}", name,
                                cause, suggestion(name, catalog.names(TH_KIND_DATASET))));
  };
  std::set<std::string> endings;
  for (const char* split : {"train", "valid", "test"}) {
    collect_endings(member(member(member(document.root(), "data"), name), split),
                    document.folder(key + "." + split), endings);
  }
  if (endings.empty()) ask_for_plugin("no files to tell one by");

  const bool as_pairs = is_read_as_pairs(document.root(), name);
  std::set<std::string> plugins;
  for (const std::string& ending : endings) {
    std::set<std::string> found;
    if (as_pairs) found = plugins_listing(ending, &th_dataset::pair_endings, catalog);
    if (found.empty()) found = plugins_listing(ending, &th_dataset::endings, catalog);
    if (found.empty()) ask_for_plugin(fmt::format("none lists its files' ending, '{}'", ending));
    plugins.merge(found);
  }
  if (plugins.size() > 1) {
    ask_for_plugin(fmt::format("its files' endings point to {}", fmt::join(plugins, " and ")));
  }
  return *plugins.begin();
}

Json data_defaults_of_tasks(const Document& document, const std::string& name,
                            const Catalog& catalog) {
  Json defaults = Json::object();
  for (const auto& [task_name, task] : member(document.root(), "task").items()) {
    if (!task.is_object() || !reads(task, name)) continue;
    const std::string key = "task." + task_name + ".plugin";
    const Library* library = nullptr;
    try {
      const std::string plugin =
          checked_value(find_table_kind("task")->keys.front(),
                        task.value("plugin", Json(task_name)), document, key);
      library = &catalog.load(TH_KIND_TASK, plugin, document.author(key));
    } catch (const th::InputError&) {
      continue;  // The task's own table is refused later, with its line.
    }
    const auto& table = *static_cast<const th_task*>(library->descriptor().functions);
    if (const char* toml = th::current(table).data_defaults) {
      defaults.update(parse_toml(toml, fmt::format("the data defaults of {}", library->path())));
    }
  }
  return defaults;
}

}  // namespace trainhost
