// Gemma 2: Llama with GeGLU, scaled embeddings, norms before and after each sublayer, soft caps,
// and a sliding window in every other layer. Gemma 3 has norms on the queries and keys in place of
// attention's soft cap, and a rotary base of their own for the layers with a window.
#include <cmath>

#include "models/families/settings.hpp"

namespace models::families {
namespace {

Conversion attention_scale() {
  return {[](const Json& config, Json& options) {
            options["attention_scale"] =
                1 / std::sqrt(value_in(config, "query_pre_attn_scalar", 256).get<double>());
          },
          [](const Json& options, Json& config) {
            config["query_pre_attn_scalar"] =
                std::max(std::llround(std::pow(options["attention_scale"].get<double>(), -2)), 1LL);
          }};
}

Family gemma_like(const std::string& model_type, const std::string& name) {
  Family family = llama_like(model_type, name);
  family.components.update(
      {{"activation", "geglu"}, {"norm_position", "sandwich"}, {"scale_embeddings", true}});
  family.set_fallbacks({{"layers", 26},
                        {"heads", 8},
                        {"kv_heads", 4},
                        {"head_size", 256},
                        {"width", 2304},
                        {"ffn", 9216},
                        {"context", 8192},
                        {"tied", true}});
  family.components.erase("sliding_window");
  family.conversions = {attention_bias(), attention_scale()};
  family.fixed.erase("hidden_act");
  family.fixed.update(
      {{"hidden_activation", "gelu_pytorch_tanh"}, {"use_bidirectional_attention", false}});
  std::erase_if(family.modules, [](const Module& each) { return each.ours.ends_with("_norm"); });
  for (const auto& [ours, theirs] :
       {std::pair{"layers.{}.attention_norm", "layers.{}.input_layernorm"},
        {"layers.{}.attention_output_norm", "layers.{}.post_attention_layernorm"},
        {"layers.{}.mlp_norm", "layers.{}.pre_feedforward_layernorm"},
        {"layers.{}.mlp_output_norm", "layers.{}.post_feedforward_layernorm"},
        {"final_norm", "norm"}}) {
    family.modules.push_back(
        {std::string("decoder.") + ours, {family.prefix + theirs}, Layout::kLessOne});
  }
  return family;
}

// The files with a vision tower have the text model's settings in a table of their own. Newer files
// have one table of RoPE settings for each type of layer.
void normalize_gemma3(Json& config) {
  if (config["model_type"] == "gemma3") {
    const Json tied = value_in(config, "tie_word_embeddings", true);
    config.update(value_in(config, "text_config", Json::object()));
    config["tie_word_embeddings"] = tied;
  }
  const Json tables = value_in(config, "rope_parameters", Json::object());
  const Json sliding = value_in(tables, "sliding_attention");
  if (value_in(sliding, "rope_type", "default") != "default" || tables.contains("rope_type")) {
    refuse("rope_parameters", tables);
  }
  config["rope_local_base_freq"] = value_in(sliding, "rope_theta", config["rope_local_base_freq"]);
  Json full = value_in(tables, "full_attention", Json::object());
  full.update(value_in(config, "rope_scaling", Json::object()));
  config["rope_scaling"] = full;
  config.erase("rope_parameters");
}

}  // namespace

Family gemma2() {
  Family family = gemma_like("gemma2", "Gemma2");
  family.conversions.insert(
      family.conversions.end(),
      {number_or_null("attention_soft_cap", "attn_logit_softcapping", 50.0),
       number_or_null("logit_soft_cap", "final_logit_softcapping", 30.0),
       window_by_layer([](const Json& /*config*/, int64_t layer) { return layer % 2 == 0; })});
  return family;
}

Family gemma3() {
  Family family = with_qk_norms(gemma_like("gemma3_text", "Gemma3"), Layout::kLessOne);
  family.multimodal_type = "gemma3";
  family.set_fallbacks({{"context", 131072}, {"rotary_base", 1e6}});
  family.settings.push_back({"sliding_rotary_base", {"rope_local_base_freq"}, 10000.0});
  family.normalize = normalize_gemma3;
  const auto slides = [](const Json& config, int64_t layer) {
    const int64_t period = value_in(config, "sliding_window_pattern", 6);
    return (layer + 1) % std::max<int64_t>(period, 1) != 0;
  };
  family.conversions.insert(
      family.conversions.end(),
      {number_or_null("logit_soft_cap", "final_logit_softcapping", 0.0), window_by_layer(slides)});
  family.other_prefixes = {{"model.", "language_model.model."},
                           {"model.", "model.language_model."},
                           {"lm_head.", "language_model.lm_head."}};
  family.sequence_classifier.architecture = "Gemma3TextForSequenceClassification";
  family.token_classifier = {};
  return family;
}

}  // namespace models::families
