// A task that has a reward score the samples of samples.json, and writes them to rewards.json.
#include <fstream>
#include <nlohmann/json.hpp>
#include <trainhost/task.hpp>

namespace {

using Sample = std::map<std::string, std::string>;

struct Scoring {
  static void declare(const th::TaskSetup& setup, th_task_info& /*info*/) {
    const std::vector<Sample> given = nlohmann::json::parse(std::ifstream("samples.json"));
    std::vector<std::vector<th_column>> columns;
    std::vector<th::Record> samples;
    for (const Sample& sample : given) {
      std::vector<th_column>& own = columns.emplace_back();
      for (const auto& [name, text] : sample) own.push_back(th::column(name.c_str(), text));
      samples.emplace_back(th_record{own.data(), own.size()});
    }
    const th::Scorer reward = setup.reward(setup.reward_names().at(0));
    std::ofstream("rewards.json") << nlohmann::json(reward.score(samples));
  }

  void prepare(const th::Request& /*request*/, const th::TaskOutput& /*output*/) const {}
};

}  // namespace

TH_EXPORT(th::task<Scoring>({.name = "scoring", .summary = "Scores given samples"}))
