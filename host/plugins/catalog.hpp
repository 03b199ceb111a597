#pragma once

#include "host/plugins/library.hpp"

namespace trainhost {

// Finds plugins as KIND/NAME.so in the given folders, then in those of TRAINHOST_PLUGIN_PATH, then
// among the bundled ones.
class Catalog {
 public:
  explicit Catalog(const std::vector<std::string>& first_folders = {});

  // By name, or by path if it ends in ".so".
  const Library& load(const std::string& kind, const std::string& name) const;

  // These look only at file names, and load nothing.
  std::optional<fs::path> locate(const std::string& kind, const std::string& name) const;
  std::vector<std::string> names(const std::string& kind) const;

 private:
  std::vector<fs::path> folders_;
};

}  // namespace trainhost
