#include "host/config/migration.hpp"

#include <filesystem>

namespace trainhost {

Json options_kept_by(const Json& stored_config, bool is_from_abi_1_0) {
  Json kept = Json::object();
  const auto keep = [&](const std::string& key, const Json& table, const char* plugin,
                        const char* option, const Json& former_default) {
    if (member(table, "plugin") != plugin) return;
    if (table.contains(option) || is_from_abi_1_0) {
      kept[key][option] = table.value(option, former_default);
    }
  };
  keep("tokenizer", member(stored_config, "tokenizer"), "huggingface", "special_tokens", "text");
  for (const auto& [name, table] : member(stored_config, "data").items()) {
    keep("data." + name, table, "tokens", "loss_masks", false);
    keep("data." + name, table, "parallel", "detect", false);
    keep("data." + name, table, "conll", "detect", false);
  }
  for (const auto& [name, table] : member(stored_config, "metric").items()) {
    keep("metric." + name, table, "bleu", "tokenizer", "13a");
  }
  if (member(member(stored_config, "model"), "lora_fused") == true) {
    kept["model"]["lora_fused"] = true;
  }
  // It changes the rounding, so a run from before it goes on without.
  const Json& shares = member(member(stored_config, "train"), "share_prefixes");
  kept["train"]["share_prefixes"] = shares == true;
  return kept;
}

void migrate_stored_config(Json& config) {
  const Json& model = member(config, "model");
  const Json& plugin = member(model, "plugin");
  const std::string name =
      plugin.is_string() ? std::filesystem::path(plugin.get<std::string>()).stem().string() : "";
  // Before this option, the bundled models had one adapter for each fused linear layer.
  if ((name == "gpt" || name == "bert" || name == "transformer") &&
      member(model, "lora_rank") > 0) {
    config["model"].emplace("lora_fused", true);
  }
}

}  // namespace trainhost
