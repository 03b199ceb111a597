// The plugins that are at hand, for the commands that describe them.
#pragma once

#include <map>

#include "host/config/tables.hpp"
#include "host/plugins/library.hpp"

namespace trainhost {

// The table that configures plugins of this kind. Refuses a kind that has none.
const TableKind& table_of_plugins(std::string_view kind);

// Loads all that such a table can name, and warns of those that cannot be loaded.
std::map<std::string, const Library*> plugins_for(const TableKind& table);

}  // namespace trainhost
