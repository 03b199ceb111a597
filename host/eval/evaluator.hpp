#pragma once

#include "host/eval/eval_set.hpp"

namespace trainhost {

struct EvalReport {
  Metrics metrics;
  NamedTexts samples;
};

// Scores the model on one split, for every task and direction that has data in it.
class Evaluator {
 public:
  // Tokenises the split if the cache lacks it.
  Evaluator(Experiment& experiment, Datasets& data, ModelContext& context, std::string split);

  bool has_data() const { return !sets_.empty(); }
  // The full name of each score that it reports, and whether higher is better.
  std::map<std::string, bool> scores() const;

  // Hypotheses are written into the folder, unless it is empty. A signal may interrupt it.
  EvalReport run(int64_t step, std::optional<int64_t> micro_batch_tokens,
                 const fs::path& hypotheses);
  // Scores one record of each set, so that a metric which does not suit its task shows before
  // step 1.
  void smoke_test(int64_t step) const;

 private:
  void report_totals(const EvalSet& set, const EvalSet::Totals& totals, const fs::path& hypotheses,
                     NamedTexts& samples);
  void write_hypotheses(const EvalSet& set, const std::vector<Record>& results,
                        const fs::path& folder) const;
  void add_samples(const Task& task, int64_t step, NamedTexts& samples) const;

  const ModelContext& context_;
  uint64_t seed_;
  std::string split_;
  std::list<EvalSet> sets_;
  std::set<const EvalSet*> warned_of_;
};

}  // namespace trainhost
