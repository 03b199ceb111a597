// The config's tables, and the keys in them that belong to the host.
#pragma once

#include <trainhost/option.h>

#include <string>
#include <vector>

namespace trainhost {

// Types of option that only the host's keys have.
enum : th_option_type {
  kFilesOption = 100,  // A path, glob or list; a table of those by language; or a cut off `train`.
  kPairOption,         // "en-de" or ["en", "de"].
  kPluginOption,       // A name, or the path of a library.
};

// A flag that only the host's keys have: the path may instead be "hf:ORG/NAME".
inline constexpr uint32_t kMayBeOnHub = 1U << 16U;
inline constexpr std::string_view kHubPrefix = "hf:";

// No run is longer.
inline constexpr double kMaxSteps = 1e12;

struct TableKind {
  std::string name;
  // Whether it is written [NAME.instance].
  bool named = false;
  // The kind of plugin that it configures, if any, and the default for an unnamed table.
  const char* plugin_kind = nullptr;
  std::string default_plugin{};
  // Whether a resumed run may add, drop and change such tables at will.
  bool is_mutable = false;
  std::vector<th_option> keys{};
  // Keys that say one thing in different units. Setting one drops those that were inherited.
  std::vector<std::string> alternatives{};

  // Whether `key` is the host's, or starts one of its dotted keys.
  bool owns(const std::string& key) const;
};

const std::vector<TableKind>& table_kinds();
const TableKind* find_table_kind(std::string_view name);

}  // namespace trainhost
