// Matches a config.json with a family.
#pragma once

#include <trainhost/plugin.hpp>

#include "models/families/family.hpp"

namespace models::huggingface {

using families::Family;
using families::Json;
using families::Layout;
using families::Module;
using families::Names;
using families::Setting;

// The family of a config.json, or null.
const Family* family_of(const Json& config);

// Whether a config.json of the family ties the head to the embeddings.
bool is_tied(const Family& family, const Json& config);

// A family that can express the model, and the config.json that does so: the one that the option
// `family` names, or else the first. If there is none, it throws an error that says what the
// nearest families would need.
std::pair<const Family*, Json> config_for(const th::Host& host, const ModelSpec& spec);

}  // namespace models::huggingface
