#pragma once

#include "host/support/json.hpp"

namespace trainhost {

// Some options have a default that differs from what runs stored with plugin ABI 1.0 were trained
// with. Returns the values that a stored run keeps for those, by the key of their table.
Json options_kept_by(const Json& stored_config, bool is_from_abi_1_0);

// Adds to a checkpoint's config the options that it lacks, where their defaults would give its
// model other parameters than it has.
void migrate_stored_config(Json& config);

}  // namespace trainhost
