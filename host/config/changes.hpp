#pragma once

#include "host/config/experiment.hpp"

namespace trainhost {

struct Change {
  std::string key;
  // "OLD -> NEW", "added" or "removed".
  std::string description;
  // Only a path differs. What lies there is compared by its contents.
  bool is_move = false;
};

// Compares a resumed run's config with the one in its checkpoint. Returns the harmless changes, and
// refuses any that would make it another run.
std::vector<Change> check_changes(const Json& before, const Experiment& now);

}  // namespace trainhost
