#include "tools/common/listing.hpp"

#include "host/plugins/catalog.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {

const TableKind& table_of_plugins(std::string_view kind) {
  std::vector<std::string> known;
  for (const TableKind& table : table_kinds()) {
    if (table.plugin_kind != nullptr && known.emplace_back(table.plugin_kind) == kind) return table;
  }
  refuse("there is no kind of plugin '{}'. {}", kind, suggestion(kind, known));
}

std::map<std::string, const Library*> plugins_for(const TableKind& table) {
  if (table.plugin_kind == nullptr) return {};
  const Catalog catalog;
  std::map<std::string, const Library*> loaded;
  for (const std::string& name : catalog.names(table.plugin_kind)) {
    try {
      loaded.emplace(name, &catalog.load(table.plugin_kind, name));
    } catch (const th::Error& error) {
      warn("{}", error.what());
    }
  }
  return loaded;
}

}  // namespace trainhost
