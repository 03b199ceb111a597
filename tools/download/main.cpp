// trainhost download
#include <nlohmann/json.hpp>

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "tools/download/repository.hpp"

namespace download {
namespace {

constexpr const char* kUsage = R"(Usage: trainhost download ORG/NAME[@REVISION]

Fetches a model's config, tokenizer and safetensors weights from the Hugging Face Hub into its usual
cache, and prints their folder. It follows HF_HOME, HF_HUB_CACHE, HF_TOKEN, HF_ENDPOINT and
HF_HUB_OFFLINE.
)";

void fetch_weights(const Repository& repository) {
  constexpr const char* kIndex = "model.safetensors.index.json";
  if (repository.fetch("model.safetensors") || !repository.fetch(kIndex)) return;
  auto index =
      trainhost::parse_object<nlohmann::json>(trainhost::read_file(repository.snapshot() / kIndex));
  for (const nlohmann::json& shard : index["weight_map"]) repository.require(shard);
}

fs::path fetch_model(const std::string& address) {
  const Repository repository(address);
  repository.require("config.json");
  for (const char* file : {"tokenizer_config.json", "special_tokens_map.json",
                           "chat_template.jinja", "generation_config.json"})
    repository.fetch(file);
  if (!repository.fetch("tokenizer.json") && repository.fetch("source.spm")) {
    for (const char* file : {"target.spm", "vocab.json"}) repository.require(file);
  }
  fetch_weights(repository);
  repository.remember();
  return repository.snapshot();
}

}  // namespace
}  // namespace download

int main(int argc, char** argv) try {
  const std::string word = argc == 2 ? argv[1] : "-";
  if (word.starts_with('-')) {
    const bool is_asked = word == "--help" || word == "-h";
    std::fputs(download::kUsage, is_asked ? stdout : stderr);
    return is_asked ? 0 : 2;
  }
  fmt::print("{}\n",
             download::fetch_model(word.starts_with("hf:") ? word.substr(3) : word).string());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return dynamic_cast<const th::InputError*>(&error) != nullptr ? 2 : 1;
}
