#pragma once

#include "host/train/assembly.hpp"
#include "host/train/metric.hpp"

namespace trainhost {

// Scores the model on one split, for every task and direction that has data in it.
class Evaluator {
 public:
  struct Report {
    Numbers numbers;
    Texts samples;
  };

  // Tokenises the split if the cache lacks it.
  Evaluator(Assembly& assembly, std::string split);

  bool has_data() const { return !jobs_.empty(); }
  // The full name of each score that it reports, and whether higher is better.
  std::map<std::string, bool> scores() const;

  // Hypotheses are written into the folder, unless it is empty. A signal may interrupt it.
  Report run(int64_t step, const fs::path& hypotheses);
  // Scores one record of each, so that a metric which does not suit its task shows before step 1.
  void try_out(int64_t step) const;

 private:
  struct Job {
    const Task* task;
    Direction direction;
    std::vector<std::shared_ptr<const Corpus>> corpora{};
    std::list<Metric> metrics{};
    bool has_warned = false;
  };
  struct Totals {
    Mean loss;
    double correct = 0;
    int64_t examples = 0;
    int64_t labels = 0;
    std::map<std::string, Mean> measures;
    std::vector<Record> results;
    Texts samples;
    Tally tally;
  };

  void add_job(const Task& task, const Direction& direction);
  Totals gather(const Job& job, int64_t step, uint64_t wanted) const;
  void add_request(const Job& job, const Request& request, Totals& totals) const;
  Answers answer(const Job& job, const Request& request, Totals& totals) const;
  static Numbers score(const Job& job, const Totals& totals);
  Numbers run_job(Job& job, int64_t step, const fs::path& hypotheses, Texts& samples) const;
  void write_hypotheses(const Job& job, const std::vector<Record>& results,
                        const fs::path& folder) const;
  void add_samples(const Task& task, int64_t step, Texts& samples) const;

  Assembly& assembly_;
  std::string split_;
  std::list<Job> jobs_;
};

}  // namespace trainhost
