#pragma once

#include <trainhost/metric.h>

#include "host/data/records.hpp"
#include "host/task/runners.hpp"

namespace trainhost {

// A metric plugin, set up for one kind of result.
class MetricPlugin {
 public:
  // As in th_metric_setup.
  struct Results {
    std::string language;
    int32_t beams = 1;
    int32_t samples = 0;
    bool are_sentences = false;
  };

  MetricPlugin(const Section& section, const Results& results, Runners& runners);

  // Each score's name, and whether higher is better.
  const std::vector<std::pair<std::string, bool>>& scores() const { return scores_; }
  bool wants_samples() const { return wants_samples_; }

  Metrics score(std::span<const Record> results) const;

 private:
  void add_score(const char* name, int32_t higher_is_better);
  void find_runner(th_string language, const th_judge** judge);

  Plugin<th_metric> plugin_;
  Runners& runners_;
  std::vector<std::pair<std::string, bool>> scores_;
  bool wants_samples_ = false;
};

}  // namespace trainhost
