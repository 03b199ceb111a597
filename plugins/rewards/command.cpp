// Rewards by any program. It reads a JSON object on each line, and prints a reward for each.
#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <trainhost/limits.hpp>
#include <trainhost/reward.hpp>

#include "common/unicode.hpp"
#include "rewards/subprocess.hpp"

namespace {

using Json = nlohmann::ordered_json;

std::vector<std::string> words_of(const th::Host& host) {
  auto words = host.get<std::vector<std::string>>("command");
  if (words.size() == 1) {
    const std::string line = words.front();
    const std::vector<std::string_view> parts = unicode::words(line);
    words.assign(parts.begin(), parts.end());
  }
  if (words.empty()) throw th::OptionError("command", "must name a program");
  return words;
}

std::string line_for(th::Record sample) {
  Json line;
  for (const char* name : {TH_COLUMN_PROMPT, TH_COLUMN_COMPLETION, TH_COLUMN_REFERENCE}) {
    line[name] = unicode::to_valid_utf8(sample.text(name));
  }
  if (sample.has(TH_COLUMN_ROW)) line[TH_COLUMN_ROW] = Json::parse(sample.text(TH_COLUMN_ROW));
  return line.dump() + '\n';
}

// Python's `print` spells these in its own way.
double reward_in(std::string_view line) {
  if (line == "None" || line == "nan") return NAN;
  if (line == "True" || line == "False") return line == "True" ? 1 : 0;
  Json value = th::parse_json<Json>(line);
  if (value.contains("reward")) value = Json(value["reward"]);
  if (value.is_null()) return NAN;
  if (value.is_boolean()) return value == true ? 1 : 0;
  if (value.is_number()) return value;
  throw std::runtime_error(fmt::format(
      "its command printed '{}', which is no number. Print anything else to standard error.",
      unicode::excerpt(line)));
}

class Command {
 public:
  explicit Command(const th::Host& host)
      : program_{words_of(host), host.get<std::string>("folder"), host.get<double>("timeout")} {}

  std::vector<double> score(std::span<const th::Record> samples) const {
    std::string input;
    for (const th::Record& sample : samples) input += line_for(sample);
    const std::string output = program_.run(input);
    std::vector<double> rewards;
    for (const std::string_view line : unicode::split(output, '\n')) {
      if (!unicode::trimmed(line).empty()) rewards.push_back(reward_in(unicode::trimmed(line)));
    }
    if (rewards.size() != samples.size()) {
      throw std::runtime_error(fmt::format("its command printed {} rewards for {} samples",
                                           rewards.size(), samples.size()));
    }
    return rewards;
  }

 private:
  rewards::Subprocess program_;
};

}  // namespace

TH_EXPORT(th::reward<Command>({
    .name = "command",
    .summary = "A program's reward: it reads samples as JSON lines, and prints a number for each",
    .options =
        {
            th::option("command", TH_OPTION_STRING, nullptr,
                       "The program and its arguments; one string is split at spaces", nullptr,
                       TH_OPTION_LIST | TH_OPTION_REQUIRED),
            th::option("folder", TH_OPTION_PATH, "'.'",
                       "Where it runs; by default the config's folder"),
            th::option("timeout", TH_OPTION_FLOAT, "600", "Seconds for all the samples of a step",
                       "(0, 1e6]"),
        },
}))
