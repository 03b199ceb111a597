#pragma once

#include "host/task/metric.hpp"
#include "host/task/model_context.hpp"

namespace trainhost {

// One direction of one task on one split. The replicas each take a part of its records.
class EvalSet {
 public:
  // The sums over all ranks, with the records in order.
  struct Totals {
    Mean loss;
    double correct = 0;
    int64_t examples = 0;
    int64_t labels = 0;
    std::map<std::string, Mean> measures;
    std::vector<Record> results;
    // The first results, as text for the loggers.
    std::vector<std::string> shown;
    Counters counters;

    Json to_json() const;
    void add(const Json& other);
  };

  // Tokenises the split if the cache lacks it.
  EvalSet(Experiment& experiment, Datasets& data, ModelContext& context, const Task& task,
          Direction direction, std::string split);

  const Task& task() const { return task_; }
  std::string label() const { return task_.label(direction_); }
  bool has_data() const { return !corpora_.empty(); }
  bool has_metrics() const { return !metrics_.empty(); }
  // The name of each score, and whether higher is better.
  std::map<std::string, bool> scores() const;

  // Evaluates the first `max_records` records. All ranks call these two, and a signal may interrupt
  // them.
  Totals evaluate(int64_t step, int64_t max_records, int64_t micro_batch_tokens) const;
  Metrics score(const Totals& totals) const;

 private:
  Totals evaluate_part(int64_t step, Range part, int64_t micro_batch_tokens) const;
  void add_request(const TaskRequest& request, int64_t micro_batch_tokens, Totals& totals) const;
  TaskOutput generate_results(const TaskRequest& request, Totals& totals) const;
  size_t results_to_show() const;

  const Predictor& predictor_;
  uint64_t seed_;
  const Task& task_;
  Direction direction_;
  std::string split_;
  std::vector<std::shared_ptr<const Corpus>> corpora_;
  std::list<MetricPlugin> metrics_;
};

// Whether a task's samples are its first answers, as opposed to continuations of eval.prompt.
bool logs_results(const Task& task);

}  // namespace trainhost
