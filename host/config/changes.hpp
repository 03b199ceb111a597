#pragma once

#include "host/config/experiment.hpp"

namespace trainhost {

// Compares a config with the resolved one that a checkpoint was made under. Refuses a change that
// would make it another run, and returns the others as lines to show, with old and new values.
// Files that moved pass here: their contents are compared elsewhere.
std::vector<std::string> check_changes(const Json& before, const Experiment& now);

}  // namespace trainhost
