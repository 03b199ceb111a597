#pragma once

#include "host/config/section.hpp"
#include "host/plugins/instance.hpp"

namespace trainhost {

// The plugin instance that one table of the config describes. The table must outlive it.
class ConfiguredPlugin : public Instance {
 public:
  explicit ConfiguredPlugin(const Section& section);

  const Section& section() const { return section_; }

 private:
  const Section& section_;
};

// A configured plugin with the function table of its kind, such as th_task.
template <class Table>
class Plugin : public ConfiguredPlugin {
 public:
  explicit Plugin(const Section& section)
      : ConfiguredPlugin(section),
        table_(th::current(*static_cast<const Table*>(descriptor().functions))) {}

  const Table& table() const { return table_; }

 private:
  Table table_;
};

}  // namespace trainhost
