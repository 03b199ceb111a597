// Reading a config.json, and the conversions that several families share.
#pragma once

#include "models/families/family.hpp"

namespace models::families {

// A key that is null counts as absent.
Json value_in(const Json& table, const std::string& key, const Json& fallback = nullptr);

// Throws th::InputError. `rule` continues its sentence.
[[noreturn]] void refuse(const std::string& key, const Json& value, const std::string& rule = "");

// For a key whose null turns a feature off, as 0 does with the option.
Conversion number_or_null(const std::string& option, const std::string& key, const Json& fallback);

// `attention_bias` is for all four of attention's projections.
Conversion attention_bias();

// `sliding_window` is for the layers that `layer_types` says. Without that list, `slides` decides.
Conversion window_by_layer(std::function<bool(const Json& config, int64_t layer)> slides);

// The `layer_types` of a model with these options.
Json layer_types(const Json& options);

}  // namespace models::families
