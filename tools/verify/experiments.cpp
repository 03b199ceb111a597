#include "tools/verify/experiments.hpp"

#include <trainhost/trainhost.h>

#include "host/support/error.hpp"
#include "host/support/toml.hpp"
#include "tools/common/listing.hpp"

namespace trainhost::verify {
namespace {

// Of many lengths, so that a mean is not mistaken for a sum.
void write_data(const fs::path& folder, const std::string& language) {
  constexpr std::array kEnglish{"one", "two", "three", "four", "five", "six", "seven"};
  constexpr std::array kGerman{"eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben"};
  const File english = File::create(folder / "en.txt");
  const File german = File::create(folder / "de.txt");
  const File problems = File::create(folder / "problems.jsonl");
  for (size_t line = 0; line < 24; ++line) {
    std::string source;
    std::string target;
    for (size_t word = 0; word <= line % 4; ++word) {
      source += fmt::format("{}{}", word == 0 ? "" : " ", kEnglish.at((line + word) % 7));
      target += fmt::format("{}{}", word == 0 ? "" : " ", kGerman.at((line + word) % 7));
    }
    english.write(source + '\n');
    german.write(target + '\n');
    problems.write(json_text({{"TARGET_CLASS", line},
                              {"en_function", source},
                              {language + "_function", target},
                              {language + "_translated_tests", "#TOFILL\n"}}) +
                   '\n');
  }
}

Json experiment(const char* model, const Json& task) {
  Json config = parse_toml(R"(
    run.threads = 1
    data.sample = {plugin = "parallel", train = {en = "en.txt", de = "de.txt"}, valid = 3}
    model = {layers = 1, heads = 2, width = 16, context = 64}
    task.main.batch_size = 4
    optimizer.lr = 1e-2
  )",
                           "verify");
  config["model"]["plugin"] = model;
  config["task"]["main"].update(task);
  return config;
}

// Before the plugin takes its place.
std::vector<Json> experiments_for(const Subject& plugin) {
  Json causal = experiment("gpt", {{"plugin", "clm"}, {"langs", "en"}});
  Json masked = experiment("bert", {{"plugin", "mlm"}, {"langs", "en"}});
  Json paired =
      experiment("transformer", {{"plugin", "translation"}, {"from", "en"}, {"to", "de"}});
  if (plugin.kind == TH_KIND_TASK || plugin.kind == TH_KIND_MODEL) return {causal, masked, paired};
  if (plugin.kind == TH_KIND_METRIC) {
    paired["task"]["main"]["eval"]["metrics"] = plugin.name;
    return {paired};
  }
  if (plugin.kind == TH_KIND_REWARD) {
    // The loss of `clm` keeps the run going if all samples get the same reward.
    causal["task"]["rewarded"] = {{"plugin", "grpo"}, {"from", "en"}, {"to", "de"},
                                  {"batch_size", 2},  {"samples", 4}, {"max_tokens", 8}};
    return {causal};
  }
  if (plugin.kind == TH_KIND_RUNNER) {
    paired["data"]["sample"].update({{"plugin", "code"}, {"train", "problems.jsonl"}});
    paired["task"]["main"].update({{"to", plugin.name}, {"eval", {{"metrics", "pass"}}}});
    return {paired};
  }
  if (plugin.kind == TH_KIND_DATASET) {
    causal["data"]["sample"].update({{"train", "en.txt"}, {"valid", "de.txt"}, {"lang", "en"}});
  }
  return {causal};
}

// It replaces the bundled plugin of its kind, under its own name, where --set finds it.
void put_in(Json& config, const Subject& plugin) {
  const TableKind& kind = table_of_plugins(plugin.kind);
  Json& tables = config[kind.name];
  Json table = kind.named && !tables.empty() ? tables.front() : Json::object();
  table["plugin"] = plugin.library.string();
  tables = kind.named ? Json{{plugin.name, table}} : table;
}

}  // namespace

std::vector<fs::path> write_experiments(const Subject& plugin, const fs::path& folder) {
  write_data(folder, plugin.name);
  std::vector<fs::path> paths;
  for (Json& config : experiments_for(plugin)) {
    const std::string pairing =
        plugin.kind == TH_KIND_MODEL ? config["task"]["main"]["plugin"] : config["model"]["plugin"];
    put_in(config, plugin);
    const File file = File::create(paths.emplace_back(folder / ("with-" + pairing + ".toml")));
    for (const auto& [name, table] : config.items()) {
      file.write(fmt::format("{} = {}\n", name, toml_value(table)));
    }
  }
  return paths;
}

}  // namespace trainhost::verify
