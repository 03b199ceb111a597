#pragma once

#include "host/train/assembly.hpp"
#include "host/train/metric.hpp"

namespace trainhost {

// One direction of one task on one split. The replicas each take a part of its records.
class Exam {
 public:
  // Over all ranks, with the records in order.
  struct Totals {
    Mean loss;
    double correct = 0;
    int64_t examples = 0;
    int64_t labels = 0;
    std::map<std::string, Mean> measures;
    std::vector<Record> results;
    // The first results, as text for the loggers.
    std::vector<std::string> shown;
    Tally tally;

    Json to_json() const;
    void add(const Json& other);
  };

  // Tokenises the split if the cache lacks it.
  Exam(Assembly& assembly, const Task& task, Direction direction, std::string split);

  const Task& task() const { return task_; }
  std::string label() const { return task_.label(direction_); }
  bool has_data() const { return !corpora_.empty(); }
  bool has_metrics() const { return !metrics_.empty(); }
  // The name of each score, and whether higher is better.
  std::map<std::string, bool> scores() const;

  // On the first `wanted` records. All ranks call these two, and a signal may interrupt them.
  Totals sit(int64_t step, int64_t wanted) const;
  Numbers score(const Totals& totals) const;

 private:
  Totals sit_part(int64_t step, Range part) const;
  void add_request(const Request& request, Totals& totals) const;
  Answers answer(const Request& request, Totals& totals) const;
  size_t results_to_show() const;

  const Assembly& assembly_;
  const Task& task_;
  Direction direction_;
  std::string split_;
  std::vector<std::shared_ptr<const Corpus>> corpora_;
  std::list<Metric> metrics_;
};

// Whether a task's samples are its first answers, as opposed to continuations of eval.prompt.
bool shows_answers(const Task& task);

}  // namespace trainhost
