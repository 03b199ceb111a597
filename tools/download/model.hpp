#pragma once

#include "tools/download/settings.hpp"

namespace download {

struct ModelRequest {
  // ORG/NAME, or ORG/NAME@REVISION.
  std::string address;
  bool has_weights = true;
  // The commit that an earlier download found for the revision; empty to ask the Hub.
  std::string commit;
};

// Fetches the files that trainhost reads, all of one commit, and returns their folder. If the Hub
// will not give them, a cached copy is returned with a warning.
fs::path fetch_model(const Settings& settings, const ModelRequest& request);

}  // namespace download
