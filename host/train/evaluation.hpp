#pragma once

#include "host/train/exam.hpp"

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

  bool has_data() const { return !exams_.empty(); }
  // The full name of each score that it reports, and whether higher is better.
  std::map<std::string, bool> scores() const;

  // Hypotheses are written into the folder, unless it is empty. A signal may interrupt it.
  Report run(int64_t step, const fs::path& hypotheses);
  // Scores one record of each, so that a metric which does not suit its task shows before step 1.
  void try_out(int64_t step) const;

 private:
  Numbers run_exam(const Exam& exam, int64_t step, const fs::path& hypotheses, Texts& samples);
  void write_hypotheses(const Exam& exam, const std::vector<Record>& results,
                        const fs::path& folder) const;
  void add_samples(const Task& task, int64_t step, Texts& samples) const;

  Assembly& assembly_;
  std::string split_;
  std::list<Exam> exams_;
  std::set<const Exam*> warned_of_;
};

}  // namespace trainhost
