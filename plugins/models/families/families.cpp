#include "models/families/family.hpp"
#include "models/options.hpp"

namespace models {

const std::vector<families::Family>& families::all() {
  static const std::vector<Family> list{
      // Decoders
      gpt2(), llama(), neox(), mistral(), qwen2(), qwen3(), gemma2(), gemma3(), phi3(),
      // Encoders
      xlm(Sides::kEncoder), bert(), roberta(), xlm_roberta(), distilbert(),
      // Encoder-decoders
      xlm(Sides::kBoth), marian(), bart(), m2m100(), t5()};
  return list;
}

const char* families::model_types() {
  static const std::string types = [] {
    std::string joined;
    for (const Family& family : all()) {
      if (!family.model_type.empty()) joined += (joined.empty() ? "" : "|") + family.model_type;
    }
    return joined;
  }();
  return types.c_str();
}

const families::Setting* families::Family::setting_of(std::string_view option) const {
  const auto found = std::ranges::find(settings, option, &Setting::option);
  return found == settings.end() ? nullptr : &*found;
}

void families::Family::set_fallbacks(const Json& by_option) {
  for (Setting& setting : settings) {
    setting.fallback = by_option.value(setting.option, setting.fallback);
  }
}

std::string family_presets(Sides sides) {
  std::string presets;
  for (const families::Family& family : families::all()) {
    if (family.sides == sides) presets += family.presets + "\n";
  }
  return presets;
}

}  // namespace models
