#include "host/plugins/catalog.hpp"

#include <set>

#include "host/support/error.hpp"
#include "host/support/helpers.hpp"
#include "host/support/text.hpp"

namespace trainhost {

Catalog::Catalog(std::vector<fs::path> first_folders, Author folders_author)
    : folders_(std::move(first_folders)), folders_author_(folders_author) {
  if (const char* listed = std::getenv("TRAINHOST_PLUGIN_PATH")) {
    for (const std::string& folder : split(listed, ':')) folders_.push_back(fs::absolute(folder));
  }
  folders_.push_back(bundled_folder());
}

std::optional<fs::path> Catalog::locate(const std::string& kind, const std::string& name) const {
  if (name.find('/') != std::string::npos) return std::nullopt;
  for (const fs::path& folder : folders_) {
    fs::path path = folder / kind / (name + ".so");
    if (fs::exists(path)) return path;
  }
  return std::nullopt;
}

const Library& Catalog::load(const std::string& kind, const std::string& name,
                             Author name_author) const {
  const bool is_path = name.ends_with(".so");
  const std::optional<fs::path> path = is_path ? name : locate(kind, name);
  if (!path) {
    refuse("there is no {0} plugin '{1}'. {2} ({0}/{1}.so is in none of: {3})", kind, name,
           suggestion(name, names(kind)), fmt::join(folders_, ", "));
  }
  const bool is_installed = path == Catalog().locate(kind, path->stem());
  if (!is_installed) {
    require_trust(is_path ? name_author : folders_author_, read_file(*path),
                  fmt::format("the library {}", *path));
  }
  const Library& library = Library::load(*path);
  if (library.kind() != kind) {
    refuse("{} is a plugin of the kind '{}', not '{}'", *path, library.kind(), kind);
  }
  return library;
}

std::vector<std::string> Catalog::names(const std::string& kind) const {
  std::set<std::string> found;
  for (const fs::path& folder : folders_) {
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / kind, missing)) {
      if (entry.path().extension() == ".so") found.insert(entry.path().stem());
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace trainhost
