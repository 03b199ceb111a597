#pragma once

#include "host/config/document.hpp"
#include "host/plugins/catalog.hpp"

namespace trainhost {

// The dataset plugin that lists the ending of the files of [data.NAME]. Refuses the table if there
// is not exactly one.
std::string plugin_for_files(const Document& document, const std::string& name,
                             const Catalog& catalog);

}  // namespace trainhost
