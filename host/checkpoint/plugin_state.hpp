#pragma once

#include "host/checkpoint/checkpoint.hpp"
#include "host/config/plugin.hpp"

namespace trainhost {

// A plugin that has state keeps it in this file of a checkpoint.
inline std::string state_file(const Section& section) { return section.key() + ".state"; }

void save_state(const ConfiguredPlugin& plugin, const fs::path& checkpoint_folder);
// Does nothing if `checkpoint` is null or has no state of this plugin.
void load_state(const ConfiguredPlugin& plugin, const Checkpoint* checkpoint);
bool has_same_state(const ConfiguredPlugin& plugin, const Checkpoint& checkpoint);

}  // namespace trainhost
