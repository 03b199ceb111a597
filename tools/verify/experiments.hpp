#pragma once

#include "host/support/files.hpp"

namespace trainhost::verify {

struct Subject {
  fs::path library;
  std::string kind;
  std::string name;
};

// Writes small experiments that use the plugin, with their data, and returns their configs. A task
// or a model gets several, since only some will suit it.
std::vector<fs::path> write_experiments(const Subject& plugin, const fs::path& folder);

}  // namespace trainhost::verify
