#include "host/task/metric.hpp"

namespace trainhost {

MetricPlugin::MetricPlugin(const Section& section, const Results& results, Runners& runners)
    : plugin_(section), runners_(runners) {
  plugin_.require({{"declare", plugin_.table().declare != nullptr},
                   {"score", plugin_.table().score != nullptr}});
  const th_metric_setup setup{
      .struct_size = sizeof(th_metric_setup),
      .context = this,
      .language = results.language.c_str(),
      .beams = results.beams,
      .samples = results.samples,
      .add_score = th::callback<&MetricPlugin::add_score>,
      .want_samples = [](void* self) { static_cast<MetricPlugin*>(self)->wants_samples_ = true; },
      .find_runner = th::callback<&MetricPlugin::find_runner>,
      .scores_sentences = results.are_sentences ? 1 : 0,
  };
  plugin_.call("declare", plugin_.table().declare, &setup);
  wants_samples_ &= setup.samples > 0;
  // A lone score is logged under its table's name, so that a config can have two of the metric.
  if (scores_.size() == 1 && scores_[0].first == section.library().name()) {
    scores_[0].first = section.name();
  }
}

void MetricPlugin::add_score(const char* name, int32_t higher_is_better) {
  scores_.emplace_back(name, higher_is_better != 0);
}

void MetricPlugin::find_runner(th_string language, const th_judge** judge) {
  *judge = runners_.find(std::string(th::view(language)));
}

Metrics MetricPlugin::score(std::span<const Record> results) const {
  std::vector<double> values(scores_.size());
  plugin_.call("score", plugin_.table().score, RecordViews(results).data(), results.size(),
               values.data());
  Metrics metrics;
  for (size_t i = 0; i < values.size(); ++i) metrics.emplace_back(scores_[i].first, values[i]);
  return metrics;
}

}  // namespace trainhost
