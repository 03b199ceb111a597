// Phi-3, Phi-3.5 and Phi-4: Mistral with fused projections, and with RoPE on a part of each head.
#include "models/families/settings.hpp"
#include "models/rotary.hpp"

namespace models::families {
namespace {

// The only scaling is longrope, which had other names before. Its original context is always the
// one outside its table.
void normalize_phi3(Json& config) {
  config[kOriginalContext] = value_in(config, kOriginalContext, 4096);
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    const Json table = value_in(config, key);
    const Json type = value_in(table, "rope_type", value_in(table, "type", "default"));
    if (type == "su" || type == "yarn") {
      config[key]["rope_type"] = "longrope";
    } else if (type != "default" && type != "longrope") {
      refuse(key, table);
    }
  }
}

void write_phi3(const Json& options, Json& config) {
  config[kOriginalContext] =
      value_in(options["rotary_scaling"], kOriginalContext, options["context"]);
  // The default would be outside a small vocabulary. The host writes a pretrained model's own.
  config["pad_token_id"] = nullptr;
}

}  // namespace

Family phi3() {
  Family family = llama_like("phi3", "Phi3");
  family.set_fallbacks({{"width", 3072}, {"ffn", 8192}, {"context", 4096}, {"norm_eps", 1e-5}});
  family.settings.push_back({"rotary_share", {"partial_rotary_factor"}, 1.0});
  family.settings.push_back({"dropout", {"resid_pdrop"}, 0.0});
  family.fixed.erase("partial_rotary_factor");
  family.normalize = normalize_phi3;
  family.components.erase("sliding_window");
  family.conversions = {number_or_null("sliding_window", "sliding_window", 0),
                        {.write = write_phi3}};
  for (Module& module : family.modules) {
    if (module.ours.ends_with(".qkv")) module.theirs = {"model.layers.{}.self_attn.qkv_proj"};
    if (module.ours.ends_with(".up")) module.theirs = {"model.layers.{}.mlp.gate_up_proj"};
  }
  return family;
}

}  // namespace models::families
