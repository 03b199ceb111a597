#include "host/task/rewards.hpp"

#include <cmath>

#include "host/generate/rollout_stats.hpp"
#include "host/support/error.hpp"
#include "host/support/phase.hpp"

namespace trainhost {

SentenceMetric::SentenceMetric(const Section& section, const std::string& language,
                               Runners& runners)
    : metric_(section, {.language = language, .are_sentences = true}, runners),
      abi_{sizeof(th_scorer), this, TH_COLUMN_REFERENCE, th::callback<&SentenceMetric::score>} {
  if (metric_.scores().empty()) section.refuse("", "gives no score to reward");
}

void SentenceMetric::score(const th_record* samples, size_t count, double* values) const {
  const double sign = metric_.scores().front().second ? 1 : -1;
  for (size_t i = 0; i < count; ++i) {
    Record result = copy_of(samples[i]);
    for (Column& column : result) {
      if (column.name == TH_COLUMN_COMPLETION) column.name = "hypothesis";
      if (column.name == TH_COLUMN_PROMPT) column.name = "source";
    }
    values[i] = sign * metric_.score({&result, 1}).front().second;
  }
}

Reward::Reward(const std::string& name, std::string language, Experiment& experiment,
               Runners& runners, const Group& replica)
    : language_(std::move(language)),
      experiment_(experiment),
      runners_(runners),
      replica_(replica),
      plugin_(experiment.implied("reward", name)) {
  plugin_.require({{"score", plugin_.table().score != nullptr}});
  const th_reward_setup setup{sizeof(th_reward_setup), this, language_.c_str(),
                              th::callback<&Reward::find_runner>,
                              th::callback<&Reward::find_metric>};
  auto info = th::sized<th_reward_info>();
  plugin_.call_if_present("declare", plugin_.table().declare, &setup, &info);
  abi_ = {sizeof(th_scorer), this, info.needs == nullptr ? "" : info.needs,
          th::callback<&Reward::score>};
}

void Reward::find_runner(th_string language, const th_judge** judge) {
  *judge = runners_.find(std::string(th::view(language)));
}

void Reward::find_metric(th_string name, const th_scorer** metric) {
  const Section& section = experiment_.implied("metric", std::string(th::view(name)));
  *metric = metrics_.emplace_back(section, language_, runners_).as_abi();
}

void Reward::score(const th_record* samples, size_t count, double* rewards) const {
  if (count == 0) return;
  const Stopwatch stopwatch;
  const std::vector<double> values = replica_.broadcast_result([&] {
    std::vector<double> own(count);
    plugin_.call("score", plugin_.table().score, samples, count, own.data());
    return own;
  });
  if (std::ranges::any_of(values, [](double value) { return std::isinf(value); })) {
    plugin_.blame("score", "it gave an infinite reward");
  }
  std::ranges::copy(values, rewards);
  if (RolloutStats* stats = RolloutRecorder::stats()) stats->testing_seconds += stopwatch.seconds();
  report_progress();
}

}  // namespace trainhost
