// A run stores its config with absolute paths. These functions read one for where the run is now,
// so that a project still works after it has been moved or copied.
#pragma once

#include "host/checkpoint/checkpoint.hpp"
#include "host/config/document.hpp"

namespace trainhost {

Document config_in(const Checkpoint& checkpoint);

// Any config file. Only a run's own config.toml has its paths adjusted.
Document config_in(const fs::path& file);

}  // namespace trainhost
