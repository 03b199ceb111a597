#pragma once

#include "host/support/json.hpp"

namespace trainhost {

// The config's JSON Schema (draft 7), with the options of the plugins that are at hand. It sees one
// file, so it lets pass what another could make right: what `extends` or run.plugin_path may bring.
Json config_json_schema();

}  // namespace trainhost
