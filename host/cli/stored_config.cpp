#include "host/cli/stored_config.hpp"

#include "host/checkpoint/run_folder.hpp"
#include "host/config/section.hpp"
#include "host/data/cache.hpp"

namespace trainhost {
namespace {

bool names_a_file(const fs::path& pattern) {
  try {
    return !expand_glob(pattern).empty();
  } catch (const fs::filesystem_error&) {
    return false;  // It lies in another user's home.
  }
}

bool is_absolute_path(const Json& value) {
  return value.is_string() && value.get<std::string>().starts_with('/');
}

// Maps the paths of a config that was written when its run was in another folder.
class Relocation {
 public:
  Relocation(const Json& from, fs::path to, const Json& inputs)
      : from_(is_absolute_path(from) ? fs::path(from.get<std::string>()) : to), to_(std::move(to)) {
    // The original of a copied project is still there. The data's hash tells a copy from a run that
    // was moved beside other files of the same names.
    for (const Json& files : inputs) {
      if (!files.is_array() || files.empty() || !is_absolute_path(member(files[0], "path")))
        continue;
      const fs::path path = files[0]["path"].get<std::string>();
      const fs::path moved = moved_along(path, from_, to_);
      std::error_code unknown;
      if (moved == path || !fs::is_regular_file(moved, unknown)) continue;
      is_copy_ = names_a_file(path) && member(files[0], "hash") == Cache("").content_hash(moved);
      break;
    }
  }

  // A path that leads nowhere is taken from the same key of `later`, if that has one.
  Json apply(Json value, const Json& later = {}) const {
    if (value.is_structured()) {
      const bool is_same_list = later.is_array() && later.size() == value.size();
      for (size_t i = 0; const auto& [key, item] : value.items()) {
        item = apply(item, is_same_list ? later[i++] : member(later, key));
      }
    }
    if (!is_absolute_path(value)) return value;
    const fs::path path = value.get<std::string>();
    const fs::path moved = moved_along(path, from_, to_);
    const bool exists = names_a_file(path);
    if ((is_copy_ || !exists) && names_a_file(moved)) return moved.string();
    return !exists && is_absolute_path(later) ? later : value;
  }

 private:
  fs::path from_;
  fs::path to_;
  bool is_copy_ = false;
};

Json newest_manifest(const RunFolder& run) {
  const std::vector<int64_t> steps = run.steps();
  return steps.empty() ? Json() : Checkpoint::peek(run.checkpoint_path(steps.back()));
}

void replace_tables(Document& document, Json config) {
  // Using the run must not make a cache at a path that meant something elsewhere.
  const Json& cache = nested_member(config, "run.cache_dir");
  if (is_absolute_path(cache) && !names_a_file(cache.get<std::string>())) {
    config["run"].erase("cache_dir");
  }
  for (const auto& [name, table] : config.items()) document.replace(name, table);
}

}  // namespace

Document config_in(const Checkpoint& checkpoint) {
  Json config = checkpoint["config"];
  Document document =
      Document::from_resolved(config, checkpoint.folder() / Checkpoint::kManifest, Author::kRun);
  if (const std::optional<RunFolder> run = RunFolder::holding(checkpoint)) {
    // The data may have moved on its own since then, and the run been resumed with the new paths.
    const Json newest = newest_manifest(*run);
    const Json later =
        Relocation(nested_member(newest, "config.run.dir"), run->path(), member(newest, "inputs"))
            .apply(member(newest, "config"));
    config = Relocation(nested_member(config, "run.dir"), run->path(), checkpoint["inputs"])
                 .apply(config, later);
  }
  replace_tables(document, std::move(config));
  return document;
}

Document config_in(const fs::path& file) {
  Document document = Document::load(file);
  const RunFolder run(resolve_path(".", file).parent_path());
  if (file.filename() != RunFolder::kConfig || !run.holds_a_run()) return document;
  const Json newest = newest_manifest(run);
  Json written_in = member(run.owner(), "folder");
  if (written_in.is_null()) written_in = nested_member(newest, "config.run.dir");
  replace_tables(
      document,
      Relocation(written_in, run.path(), member(newest, "inputs")).apply(document.root()));
  return document;
}

}  // namespace trainhost
