#include "host/checkpoint/plugin_state.hpp"

namespace trainhost {

void save_state(const ConfiguredPlugin& plugin, const fs::path& checkpoint_folder) {
  if (!plugin.has_state()) return;
  File::create(checkpoint_folder / state_file(plugin.section())).write(plugin.save());
}

void load_state(const ConfiguredPlugin& plugin, const Checkpoint* checkpoint) {
  const Section& section = plugin.section();
  if (checkpoint == nullptr || !checkpoint->has(state_file(section))) return;
  // A [logger] table may name another plugin by now, which could not read this state.
  const Json& before = nested_member((*checkpoint)["config"], section.key() + ".plugin");
  if (fs::path(before.get<std::string>()).stem() != fs::path(section.plugin()).stem()) return;
  plugin.load(checkpoint->read(state_file(section)));
}

bool has_same_state(const ConfiguredPlugin& plugin, const Checkpoint& checkpoint) {
  const std::string file = state_file(plugin.section());
  return plugin.save() == (checkpoint.has(file) ? checkpoint.read(file) : "");
}

}  // namespace trainhost
