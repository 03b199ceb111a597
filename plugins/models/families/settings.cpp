#include "models/families/settings.hpp"

#include <fmt/format.h>

#include <trainhost/error.hpp>

namespace models::families {
namespace {

constexpr const char* kSliding = "sliding_attention";
constexpr const char* kFull = "full_attention";
constexpr int64_t kUsualWindow = 4096;

// The option `layers` has the same limit, but is checked only later.
int64_t layer_count(const Json& options) {
  const Json layers = value_in(options, "decoder_layers", value_in(options, "layers", 0));
  return std::clamp<int64_t>(layers, 0, 4096);
}

}  // namespace

Json value_in(const Json& table, const std::string& key, const Json& fallback) {
  const Json found = table.is_object() ? table.value(key, Json()) : Json();
  return found.is_null() ? fallback : found;
}

void refuse(const std::string& key, const Json& value, const std::string& rule) {
  throw th::InputError(
      fmt::format("its config.json sets {} = {}, which trainhost does not implement{}", key,
                  value.dump(), rule));
}

Conversion number_or_null(const std::string& option, const std::string& key, const Json& fallback) {
  return {[=](const Json& config, Json& options) {
            options[option] = config.contains(key) ? value_in(config, key, 0) : fallback;
          },
          [=](const Json& options, Json& config) {
            config[key] = options[option] == 0 ? Json() : options[option];
          }};
}

Conversion attention_bias() {
  return {[](const Json& config, Json& options) {
            const bool has_bias = value_in(config, "attention_bias", false);
            if (options["bias"] != has_bias) options["attention_bias"] = has_bias ? "all" : "none";
          },
          [](const Json& options, Json& config) {
            config["attention_bias"] = options["attention_bias"] == "all";
          }};
}

Conversion window_by_layer(std::function<bool(const Json& config, int64_t layer)> slides) {
  return {[slides = std::move(slides)](const Json& config, Json& options) {
            const Json types = value_in(config, "layer_types");
            Json full = Json::array();
            for (int64_t i = 0; i < layer_count(options); ++i) {
              const bool is_listed = types.is_array() && i < std::ssize(types);
              if (is_listed ? types[i] != kSliding : !slides(config, i)) full.push_back(i);
            }
            const bool has_window = std::ssize(full) < layer_count(options);
            options["sliding_window"] =
                has_window ? value_in(config, "sliding_window", kUsualWindow) : Json(0);
            if (has_window) options["full_attention_layers"] = full;
          },
          [](const Json& options, Json& config) {
            config["layer_types"] = layer_types(options);
            if (options["sliding_window"] > 0) config["sliding_window"] = options["sliding_window"];
          }};
}

Json layer_types(const Json& options) {
  Json types(layer_count(options), options["sliding_window"] > 0 ? kSliding : kFull);
  for (const size_t layer : options["full_attention_layers"]) {
    if (layer < types.size()) types[layer] = kFull;
  }
  return types;
}

}  // namespace models::families
