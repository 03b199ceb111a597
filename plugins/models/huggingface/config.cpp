// From a config.json to our options, and back.
#include "models/huggingface/config.hpp"

#include <fmt/ranges.h>

#include "models/huggingface/exchange.hpp"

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
                                  Synonyms{"swish", "silu"},
                                  Synonyms{"silu", "silu"}};

Json value_in(const Json& table, const std::string& key, const Json& fallback = nullptr) {
  const Json found = table.is_object() ? table.value(key, Json()) : Json();
  return found.is_null() ? fallback : found;
}

[[noreturn]] void refuse(const std::string& key, const Json& value, const std::string& rule = "") {
  throw th::InputError(
      fmt::format("its config.json sets {} = {}, which trainhost does not implement{}", key,
                  value.dump(), rule));
}

// transformers has had several spellings of the RoPE settings. This converts them to the oldest.
void normalize_rope_keys(const Family& family, Json& config) {
  const char* key = value_in(config, "rope_scaling").empty() ? "rope_parameters" : "rope_scaling";
  const Json table = value_in(config, key, Json::object());
  if (!table.is_object() || std::ranges::any_of(table, &Json::is_object) ||
      value_in(table, "rope_type", value_in(table, "type", "default")) != "default") {
    refuse(key, table);
  }
  for (const auto& [inner, option] :
       {std::pair{"rope_theta", "rotary_base"}, {"partial_rotary_factor", "rotary_share"}}) {
    const auto setting = std::ranges::find(family.settings, option, &Setting::option);
    if (table.contains(inner)) {
      config[setting == family.settings.end() ? inner : setting->keys[0]] = table[inner];
    }
  }
}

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
void check_full_attention(const Json& config, const Json& context) {
  for (const char* key : {"sliding_window", "attention_chunk_size"}) {
    if (value_in(config, key, context) < context) refuse(key, config[key]);
  }
  for (const Json& type : value_in(config, "layer_types")) {
    if (type != "full_attention") refuse("layer_types", config["layer_types"]);
  }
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

Json read_options(const Family& family, Json config) {
  for (const auto& [alias, key] : family.aliases)
    config[key] = value_in(config, alias, config[key]);
  normalize_rope_keys(family, config);
  Json fixed = common_fixed_keys(family.sides);
  fixed.update(family.fixed);
  for (const auto& [key, expected] : fixed.items()) {
    if (value_in(config, key, expected) != expected) refuse(key, config[key]);
  }
  Json options = family.components;
  for (const Setting& setting : family.settings)
    options[setting.option] = read_setting(setting, config);
  options["context"] =
      options["context"].get<int64_t>() - options["position_offset"].get<int64_t>();

  const int64_t head_size =
      options["width"].get<int64_t>() / std::max<int64_t>(options["heads"].get<int64_t>(), 1);
  for (const auto& [key, expected] : {std::pair<std::string, Json>{"head_dim", head_size},
                                      {"decoder_vocab_size", config["vocab_size"]}}) {
    if (value_in(config, key, expected) != expected) {
      refuse(key, config[key], ": it must be " + expected.dump());
    }
  }
  // transformers would rotate one channel more, at frequencies that are no longer evenly spread.
  if (options["positions"] == "rotary") {
    const int64_t channels = rotary_channels(options["rotary_share"], head_size);
    const char* key = options["rotary_share"] == 1 ? "num_attention_heads" : "rotary_pct";
    if (channels % 2 != 0) {
      refuse(key, config[key],
             fmt::format(": rotary positions (partial_rotary_factor) must turn an even number of "
                         "a head's channels, not {}",
                         channels));
    }
  }
  check_full_attention(config, options["context"]);
  return options;
}

// The value of an option as config.json needs it. Every layer has the same spec, because only
// models that are not customized are exported.
Json option_in_force(const th::Host& host, const ModelSpec& spec, const std::string& option) {
  const StackSpec& stack = spec.first_stack();
  const Heads& heads = stack.layers.front().attention.heads;
  if (option == "kv_heads") return heads.kv_count == heads.count ? Json() : Json(heads.kv_count);
  if (option == "ffn") return stack.layers.front().mlp.hidden_size;
  if (option == "rotary_share") {
    // Of an odd number of channels, trainhost does not rotate the last, but transformers would.
    const int64_t channels = rotary_channels(host.get<double>("rotary_share"), heads.size);
    if (channels % 2 != 0) {
      return (static_cast<double>(channels) - 0.5) / static_cast<double>(heads.size);
    }
  }
  if (option == "context") return spec.context + stack.embedding.position_offset;
  if (option == "encoder_layers") return stack.layers.size();
  if (option == "decoder_layers") return spec.stacks().back()->layers.size();
  const th_value& value = host.value(option.c_str());
  switch (value.type) {
    case TH_VALUE_BOOL:
      return value.integer != 0;
    case TH_VALUE_INT:
      return value.integer;
    case TH_VALUE_FLOAT:
      return value.number;
    default:
      return th::view(value.text);
  }
}

// Adds to `obstacles` the settings that the model would need to belong to the family.
Json write_config(const Family& family, const th::Host& host, const ModelSpec& spec,
                  Names& obstacles) {
  Json config = family.fixed;
  config.update(
      {{"model_type", family.model_type}, {"architectures", Json::array({family.architecture})}});
  Json required = family.components;
  for (const Setting& setting : family.settings) {
    required.erase(setting.option);
    Json value = option_in_force(host, spec, setting.option);
    if (setting.option == "token_types" && value == 0) required[setting.option] = setting.fallback;
    if (setting.option == "activation") {
      const auto* found = std::ranges::find_if(
          kActivations, [&](const Synonyms& each) { return value == each.second; });
      if (found == kActivations.end()) {
        required[setting.option] = "gelu";
      } else {
        value = found->first;
      }
    }
    for (const std::string& key : setting.keys) config[key] = value;
  }
  for (const auto& [option, value] : required.items()) {
    if (option_in_force(host, spec, option) == value) continue;
    obstacles.push_back(fmt::format("{} = {}", option, value.is_null() ? "heads" : value.dump()));
  }
  return config;
}

}  // namespace

void read_config(Sides sides, th_string config, const th_sink* options) {
  const Json parsed = Json::parse(th::view(config));
  const Family* family = family_of(parsed);
  if (family == nullptr || family->sides != sides) return;
  try {
    th::write(options, read_options(*family, parsed).dump());
  } catch (const Json::type_error& error) {
    throw th::InputError(
        fmt::format("its config.json has a size that is no number: {}", error.what()));
  }
}

const Family* family_of(const Json& config) {
  for (const Family& family : families::all()) {
    if (!family.model_type.empty() && config.value("model_type", Json()) == family.model_type) {
      return &family;
    }
  }
  return nullptr;
}

bool is_tied(const Family& family, const Json& config) {
  const auto setting = std::ranges::find(family.settings, "tied", &Setting::option);
  return (setting == family.settings.end() ? family.components.at("tied")
                                           : read_setting(*setting, config)) == true;
}

std::pair<const Family*, Json> config_for(const th::Host& host, const ModelSpec& spec) {
  std::string advice;
  for (const Family& family : families::all()) {
    if (family.model_type.empty() || family.sides != spec.sides()) continue;
    Names obstacles;
    Json config = write_config(family, host, spec, obstacles);
    if (obstacles.empty()) return {&family, std::move(config)};
    advice += fmt::format(" {} needs {}.", family.architecture, fmt::join(obstacles, ", "));
  }
  throw th::InputError("no model of transformers has this architecture." + advice);
}

}  // namespace models::huggingface
