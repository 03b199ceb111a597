#pragma once

#include <trainhost/reward.h>

#include <list>

#include "host/parallel/group.hpp"
#include "host/task/metric.hpp"

namespace trainhost {

// A metric as a reward uses it: on each sample alone.
class SentenceMetric {
 public:
  SentenceMetric(const Section& section, const std::string& language, Runners& runners);
  SentenceMetric(const SentenceMetric&) = delete;
  SentenceMetric& operator=(const SentenceMetric&) = delete;

  const th_scorer* as_abi() const { return &abi_; }

 private:
  void score(const th_record* samples, size_t count, double* values) const;

  MetricPlugin metric_;
  th_scorer abi_;
};

// A [reward] table and its plugin, for completions in one language.
class Reward {
 public:
  // The first rank of `replica` scores for all of them, since they must make the same examples.
  Reward(const std::string& name, std::string language, Experiment& experiment, Runners& runners,
         const Group& replica);
  Reward(const Reward&) = delete;
  Reward& operator=(const Reward&) = delete;

  const th_scorer* as_abi() const { return &abi_; }

 private:
  void find_runner(th_string language, const th_judge** judge);
  void find_metric(th_string name, const th_scorer** metric);
  void score(const th_record* samples, size_t count, double* rewards) const;

  std::string language_;
  Experiment& experiment_;
  Runners& runners_;
  Group replica_;
  std::list<SentenceMetric> metrics_;  // Before the plugin, which may use them until its end.
  Plugin<th_reward> plugin_;
  th_scorer abi_{};
};

}  // namespace trainhost
