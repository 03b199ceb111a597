// From a config.json to our options, and back.
#include "models/huggingface/config.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <ranges>

#include "models/families/settings.hpp"
#include "models/huggingface/exchange.hpp"
#include "models/huggingface/peft.hpp"
#include "models/huggingface/rope_keys.hpp"
#include "models/option_json.hpp"
#include "models/options.hpp"
#include "models/rotary.hpp"

namespace models::huggingface {
namespace {

// Each activation's name in transformers, and here. Of several names, an export writes the first.
using Synonyms = std::pair<const char*, const char*>;
constexpr std::array kActivations{Synonyms{"gelu", "gelu"},
                                  Synonyms{"gelu_python", "gelu"},
                                  Synonyms{"gelu_new", "gelu_tanh"},
                                  Synonyms{"gelu_accurate", "gelu_tanh"},
                                  Synonyms{"gelu_python_tanh", "gelu_tanh"},
                                  Synonyms{"gelu_fast", "gelu_tanh"},
                                  Synonyms{"gelu_pytorch_tanh", "gelu_tanh"},
                                  Synonyms{"relu", "relu"},
                                  Synonyms{"relu2", "relu2"},
                                  Synonyms{"swish", "silu"},
                                  Synonyms{"silu", "silu"}};

using families::Conversion;
using families::refuse;
using families::value_in;

int64_t rotary_channels(double share, int64_t head_size) {
  return static_cast<int64_t>(share * static_cast<double>(head_size));
}

// As Family::fixed, for the keys that transformers obeys in every family.
Json common_fixed_keys(Sides sides) {
  Json fixed{{"is_causal", sides == Sides::kBoth ? Json() : Json(sides == Sides::kDecoder)},
             {"pruned_heads", Json::object()},
             {"per_layer_config", Json::object()},
             {"transformers_weights", "model.safetensors"}};
  for (const char* key : {"quantization_config", "configuration_files", "kv_sharing_modes"}) {
    fixed[key] = nullptr;
  }
  return fixed;
}

// In any family, these keys make transformers' KV cache forget the oldest tokens.
void check_windows(const Family& family, const Json& config, const Json& options) {
  const Json types = value_in(config, "layer_types");
  if (!types.is_null() && types != families::layer_types(options)) refuse("layer_types", types);
  Names keys{"attention_chunk_size"};
  if (family.components.contains("sliding_window")) keys.emplace_back("sliding_window");
  for (const std::string& key : keys) {
    if (value_in(config, key, options["context"]) < options["context"]) refuse(key, config[key]);
  }
}

void check_head_size(const Json& config, Json& options) {
  const int64_t share_of_width =
      options["width"].get<int64_t>() / std::max<int64_t>(options["heads"].get<int64_t>(), 1);
  const int64_t head_size = value_in(options, "head_size", share_of_width);
  if (value_in(config, "head_dim", head_size) != head_size) {
    refuse("head_dim", config["head_dim"], fmt::format(": it must be {}", head_size));
  }
  if (head_size * options["heads"].get<int64_t>() == options["width"])
    options["head_size"] = nullptr;
  if (options["positions"] != "rotary") return;
  // transformers would rotate one channel more, at frequencies that are no longer evenly spread.
  if (const int64_t channels = rotary_channels(options["rotary_share"], head_size);
      channels % 2 != 0) {
    const char* partial = config.contains("rotary_pct") ? "rotary_pct" : "partial_rotary_factor";
    const char* key = options["rotary_share"] == 1 ? "num_attention_heads" : partial;
    refuse(key, value_in(config, key),
           fmt::format(": rotary positions must turn an even number of a head's channels, not {}",
                       channels));
  }
}

bool is_longrope(const Json& options) {
  return value_in(options["rotary_scaling"], "rope_type") == "longrope";
}

Json read_setting(const Setting& setting, const Json& config) {
  Json value = value_in(config, setting.keys[0], setting.fallback);
  for (const std::string& key : setting.keys) {
    if (const Json other = value_in(config, key, setting.fallback); other != value) {
      refuse(key, other, fmt::format(": it must equal {}", setting.keys[0]));
    }
  }
  if (setting.option != "activation") return value;
  for (const auto& [theirs, ours] : kActivations) {
    if (value == theirs) return ours;
  }
  refuse(setting.keys[0], value);
}

// The config with each setting under one key.
Json normalized(const Family& family, Json config) {
  for (const auto& [alias, key] : family.aliases)
    config[key] = value_in(config, alias, config[key]);
  if (family.normalize != nullptr) family.normalize(config);
  normalize_rope_keys(family, read_setting(*family.setting_of("context"), config), config);
  return config;
}

Json read_options(const Family& family, const Json& stored) {
  const Json config = normalized(family, stored);
  Json fixed = common_fixed_keys(family.sides);
  fixed["decoder_vocab_size"] = value_in(config, "vocab_size");
  fixed.update(family.fixed.is_null() ? Json::object() : family.fixed);
  for (const auto& [key, expected] : fixed.items()) {
    if (value_in(config, key, expected) != expected) refuse(key, config[key]);
  }
  Json options = family.components;
  options["family"] = family.model_type;
  for (const Setting& setting : family.settings)
    options[setting.option] = read_setting(setting, config);
  for (const Conversion& conversion : family.conversions) {
    if (conversion.read) conversion.read(config, options);
  }
  if (is_longrope(options)) {
    options["context"] = std::min(options["context"], options["rotary_scaling"][kOriginalContext]);
  }
  check_head_size(config, options);
  check_windows(family, config, options);
  return options;
}

// The options with every default that follows from the others filled in, so that two models are
// the same if these are equal.
Json resolved(Json options) {
  const auto fill = [&](const char* option, const Json& value) {
    options[option] = value_in(options, option, value);
  };
  const int64_t width = options["width"];
  fill("kv_heads", options["heads"]);
  fill("head_size", width / options["heads"].get<int64_t>());
  fill("ffn", 4 * width);
  fill("encoder_layers", options["layers"]);
  fill("decoder_layers", options["layers"]);
  fill("attention_bias", options["bias"] == true ? "all" : "none");
  fill("attention_scale", 1 / std::sqrt(options["head_size"].get<double>()));
  if (options["rotary_scaling"].empty()) options["rotary_scaling"] = nullptr;

  const Json types = families::layer_types(options);
  Json& full = options["full_attention_layers"] = Json::array();
  if (std::ranges::count(types, "sliding_attention") == 0) options["sliding_window"] = 0;
  for (size_t i = 0; options["sliding_window"] > 0 && i < types.size(); ++i) {
    if (types[i] == "full_attention") full.push_back(i);
  }
  if (options["sliding_window"] == 0) options["sliding_rotary_base"] = nullptr;

  // Of an odd number of channels, trainhost does not rotate the last, but transformers would.
  const int64_t channels = rotary_channels(options["rotary_share"], options["head_size"]);
  if (channels % 2 != 0) {
    options["rotary_share"] =
        (static_cast<double>(channels) - 0.5) / options["head_size"].get<double>();
  }
  return options;
}

Json write_setting(const Setting& setting, const Json& options) {
  const Json& value = options[setting.option];
  // BERT needs a table of token types, and no family a null where it has a default.
  if ((setting.option == "token_types" && value == 0) || value.is_null()) return setting.fallback;
  if (setting.option == "context" && is_longrope(options)) {
    const Json& scaling = options["rotary_scaling"];
    return std::llround(scaling[kOriginalContext].get<double>() * scaling["factor"].get<double>());
  }
  if (setting.option != "activation") return value;
  const auto* found = std::ranges::find_if(
      kActivations, [&](const Synonyms& each) { return value == each.second; });
  return found == kActivations.end() ? "gelu" : found->first;
}

Json write_config(const Family& family, const Json& options) {
  Json config = family.fixed;
  config["model_type"] = family.model_type;
  config["architectures"] = Json::array({family.architecture});
  for (const Setting& setting : family.settings) {
    for (const std::string& key : setting.keys) config[key] = write_setting(setting, options);
  }
  for (const Conversion& conversion : family.conversions) conversion.write(options, config);
  return config;
}

bool are_same(const Json& one, const Json& other) {
  if (!one.is_number() || !other.is_number()) return one == other;
  return std::abs(one.get<double>() - other.get<double>()) <= 1e-9 * std::abs(one.get<double>());
}

// The settings that the model would need to be the one that `config` describes. It is read back, so
// that no export can say anything else than the model computes.
Names obstacles_to(const Family& family, const Json& config, const Json& options) {
  Json read;
  try {
    read = read_options(family, config);
  } catch (const th::InputError&) {
    return {"other rotary positions"};  // Only their settings are ever refused here.
  }
  Json merged = options;
  merged.update(read);
  const Json ours = resolved(options);
  const Json theirs = resolved(merged);
  Names obstacles;
  for (const auto& [option, value] : read.items()) {
    const bool changes_no_logit = option == "family" || option == "context" ||
                                  option == "tied_encoder_head" || option.ends_with("dropout");
    if (changes_no_logit || are_same(ours[option], theirs[option])) continue;
    obstacles.push_back(value.is_null() ? "the default " + option
                                        : fmt::format("{} = {}", option, value.dump()));
  }
  return obstacles;
}

}  // namespace

void read_config(Sides sides, th_string config, const th_sink* options) {
  const Json parsed = Json::parse(th::view(config));
  const Family* family = family_of(parsed);
  if (family == nullptr || family->sides != sides) return;
  try {
    Json read = read_options(*family, parsed);
    read["lora_fused"] = fuses_projections(*family);
    th::write(options, read.dump());
  } catch (const Json::type_error& error) {
    throw th::InputError(
        fmt::format("its config.json has a value of the wrong type: {}", error.what()));
  }
}

const Family* family_of(const Json& config) {
  for (const Family& family : families::all()) {
    const Json type = value_in(config, "model_type");
    const auto names = [&](const std::string& own) { return !own.empty() && type == own; };
    if (names(family.model_type) || names(family.multimodal_type)) {
      return &family;
    }
  }
  return nullptr;
}

bool is_tied(const Family& family, const Json& config) {
  const Setting* setting = family.setting_of("tied");
  return (setting == nullptr ? family.components.at("tied") : read_setting(*setting, config)) ==
         true;
}

std::pair<const Family*, Json> config_for(const th::Host& host, const ModelSpec& spec) {
  Json options;
  for (const th_option& option : model_options(spec.sides(), nullptr)) {
    options[option.name] = as_json(host.value(option.name));
  }
  std::vector<const Family*> candidates;
  for (const Family& family : families::all()) {
    if (family.model_type.empty() || family.sides != spec.sides()) continue;
    const bool is_preferred = options["family"] == family.model_type;
    candidates.insert(is_preferred ? candidates.begin() : candidates.end(), &family);
  }
  std::multimap<size_t, std::string> advice;
  for (const Family* family : candidates) {
    Json config = write_config(*family, resolved(options));
    const Names obstacles = obstacles_to(*family, config, options);
    if (obstacles.empty()) return {family, std::move(config)};
    advice.emplace(obstacles.size(),
                   fmt::format("{} needs {}.", family->architecture, fmt::join(obstacles, ", ")));
  }
  constexpr int kNearestFamilies = 3;
  throw th::InputError(fmt::format(
      "no model of transformers has this architecture. {}",
      fmt::join(advice | std::views::values | std::views::take(kNearestFamilies), " ")));
}

}  // namespace models::huggingface
