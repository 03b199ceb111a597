#include "host/task/run_inputs.hpp"

#include "host/support/hash.hpp"
#include "host/support/messages.hpp"
#include "host/support/toml.hpp"

namespace trainhost {
namespace {

// Keeps a manifest small whatever the number of files: a long list gets one entry for each group of
// consecutive files.
Json grouped(const Json& files) {
  constexpr size_t kMaxEntries = 1000;
  if (files.size() <= kMaxEntries) return files;
  const size_t group_size = (files.size() + kMaxEntries - 1) / kMaxEntries;
  Json groups = Json::array();
  for (size_t first = 0; first < files.size(); first += group_size) {
    const size_t end = std::min(first + group_size, files.size());
    Json contents = Json::array();
    for (size_t i = first; i < end; ++i) {
      contents.push_back({member(files[i], "language"), files[i].at("hash")});
    }
    groups.push_back({{"path", files[first].at("path")},
                      {"files", end - first},
                      {"hash", hash_of(json_text(contents))}});
  }
  return groups;
}

size_t file_count(const Json& entries) {
  size_t count = 0;
  for (const Json& entry : entries) count += entry.value("files", size_t{1});
  return count;
}

// Empty if the two lists have the same contents.
std::string difference(const Json& before, const Json& now) {
  const auto is_same = [](const Json& one, const Json& other) {
    return one.at("hash") == other.at("hash") &&
           member(one, "language") == member(other, "language");
  };
  const auto [old_entry, new_entry] = std::ranges::mismatch(before, now, is_same);
  if (old_entry == before.end() && new_entry == now.end()) return "";
  const Json& entry = new_entry == now.end() ? *old_entry : *new_entry;
  const auto path = entry.at("path").get<std::string>();
  if (!entry.contains("files")) {
    return path + (new_entry == now.end() ? " is missing" : " is new or has changed");
  }
  if (file_count(before) != file_count(now)) {
    return fmt::format("it had {} files, and has {}", file_count(before), file_count(now));
  }
  return fmt::format("one of the {} files from {} on has changed", entry["files"].dump(), path);
}

std::optional<std::string> hash_if_readable(const std::string& init, const Experiment& experiment) {
  try {
    return Pretrained(init, experiment).hash();
  } catch (const th::InputError&) {
    return std::nullopt;
  }
}

}  // namespace

Json checked_inputs(const Experiment& experiment, const ModelContext& context,
                    const Checkpoint* resumed) {
  Json now = context.inputs();
  for (Json& files : now) files = grouped(files);
  if (resumed == nullptr) return now;
  for (const auto& [key, stored] : (*resumed)["inputs"].items()) {
    const Json before = grouped(stored);
    // The files of the tokenizer and of model.init are no longer needed.
    if (!now.contains(key)) now[key] = before;
    const std::string change = difference(before, now[key]);
    if (change.empty()) continue;
    experiment.document().refuse(
        key, fmt::format("is not what this run began with: {}. Restore it, or start over with "
                         "--fresh or another run.dir.",
                         change));
  }
  return now;
}

void check_same_init(const Experiment& experiment, const Checkpoint& resumed) {
  const Json& config = resumed["config"];
  const Json& written = nested_member(config, "model.init");
  const std::optional<std::string> now = experiment.init();
  if (!now || written.is_null()) return;  // `check_changes` refuses one that was added or removed.
  const auto before = written.get<std::string>();
  const Json& recorded = member(resumed["inputs"], "model.init");
  const std::string hash = recorded.is_null() ? "" : recorded.at(0).at("hash");

  const fs::path old_folder = config.at("run").at("dir").get<std::string>();
  if (*now == before || *now == moved_along(before, old_folder, experiment.config().run.dir)) {
    // A run that it names may have been trained further, or removed.
    if (!hash.empty() && !now->starts_with(kHubPrefix) &&
        hash_if_readable(*now, experiment).value_or(hash) != hash) {
      note(
          "note: model.init, {}, has other weights than this run began from. --fresh starts from "
          "those.",
          *now);
    }
    return;
  }
  // With no hash to compare, a folder that is gone is taken to have moved.
  const bool is_same = hash.empty() ? !before.starts_with(kHubPrefix) && !fs::exists(before)
                                    : hash_if_readable(*now, experiment) == hash;
  if (is_same) return;
  experiment.document().refuse(
      "model.init",
      fmt::format("was {} and is now {}, which is not the model that this run began from. Undo "
                  "that, or start over with --fresh or another run.dir.",
                  toml_value(before), toml_value(*now)));
}

Json library_hashes(const Experiment& experiment) {
  Json hashes = Json::object();
  for (const Section& section : experiment.sections()) {
    if (section.kind().plugin_kind != nullptr) hashes[section.key()] = section.library().hash();
  }
  return hashes;
}

std::vector<const Section*> rebuilt_plugins(const Experiment& experiment,
                                            const Checkpoint& resumed) {
  std::vector<const Section*> rebuilt;
  for (const Section& section : experiment.sections()) {
    if (section.kind().plugin_kind == nullptr) continue;
    const Json& before = member(resumed.find("libraries"), section.key());
    if (!before.is_null() && before != section.library().hash()) rebuilt.push_back(&section);
  }
  return rebuilt;
}

}  // namespace trainhost
