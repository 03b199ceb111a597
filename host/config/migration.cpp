#include "host/config/migration.hpp"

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
  }
  for (const auto& [name, table] : member(stored_config, "metric").items()) {
    keep("metric." + name, table, "bleu", "tokenizer", "13a");
  }
  return kept;
}

}  // namespace trainhost
