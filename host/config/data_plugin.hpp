#pragma once

#include "host/config/document.hpp"
#include "host/plugins/catalog.hpp"

namespace trainhost {

// The dataset plugin that lists the ending of the files of [data.NAME]. Refuses the table if there
// is not exactly one.
std::string plugin_for_files(const Document& document, const std::string& name,
                             const Catalog& catalog);

// The defaults that the tasks which read [data.NAME] ask for, in th_task's `data_defaults`.
Json data_defaults_of_tasks(const Document& document, const std::string& name,
                            const Catalog& catalog);

}  // namespace trainhost
