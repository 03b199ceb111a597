// Qwen2 and Qwen2.5 are Llama with biases on the queries, keys and values. Qwen3 has norms on the
// queries and keys instead. The last layers of both may have a sliding window.
#include "models/families/settings.hpp"

namespace models::families {
namespace {

Family qwen_like(const std::string& model_type, const std::string& name) {
  Family family = llama_like(model_type, name);
  family.set_fallbacks({{"ffn", 22016}, {"context", 32768}});
  const auto slides = [](const Json& config, int64_t layer) {
    return value_in(config, "use_sliding_window") == true &&
           !config.value("sliding_window", Json(4096)).is_null() &&
           layer >= value_in(config, "max_window_layers", 28);
  };
  const auto write_switch = [](const Json& options, Json& config) {
    config["use_sliding_window"] = options["sliding_window"] > 0;
  };
  family.components.erase("sliding_window");
  family.conversions = {window_by_layer(slides), {.write = write_switch}};
  return family;
}

}  // namespace

Family qwen2() {
  Family family = qwen_like("qwen2", "Qwen2");
  family.components["attention_bias"] = "qkv";
  return family;
}

Family qwen3() {
  Family family = with_qk_norms(qwen_like("qwen3", "Qwen3"), Layout::kPlain);
  family.set_fallbacks({{"head_size", 128}});
  family.conversions.push_back(attention_bias());
  return family;
}

}  // namespace models::families
