#pragma once

#include <trainhost/metric.h>

#include "host/task/runners.hpp"
#include "host/task/task.hpp"

namespace trainhost {

// A metric plugin, set up for one direction of one task.
class MetricPlugin {
 public:
  MetricPlugin(const Section& section, const Task& task, const Direction& direction,
               Runners& runners);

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
