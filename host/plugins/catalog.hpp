#pragma once

#include "host/plugins/library.hpp"
#include "host/plugins/trust.hpp"

namespace trainhost {

// Finds plugins as KIND/NAME.so in the given folders, then in those of TRAINHOST_PLUGIN_PATH, then
// among the bundled ones.
class Catalog {
 public:
  explicit Catalog(std::vector<fs::path> first_folders = {}, Author folders_author = Author::kUser);

  // By name, or by path if it ends in ".so". A library that a config points to, by its path or by
  // its folder, is loaded only if `require_trust` lets it.
  const Library& load(const std::string& kind, const std::string& name,
                      Author name_author = Author::kUser) const;

  // These look only at file names, and load nothing.
  std::optional<fs::path> locate(const std::string& kind, const std::string& name) const;
  std::vector<std::string> names(const std::string& kind) const;

 private:
  std::vector<fs::path> folders_;
  Author folders_author_;
};

}  // namespace trainhost
