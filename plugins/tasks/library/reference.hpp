// A model that scores the examples of the model in training: a reference, or a teacher.
#pragma once

#include <map>
#include <trainhost/task.hpp>

namespace tasks {

inline constexpr th_option reference_option = th::option(
    "reference", TH_OPTION_STRING, nullptr,
    "A [frozen] table's name; by default [frozen.reference], or else the model before step 1");

// Preferences and rewards move a model much faster than imitation does. After model.init, this
// gives TRL's default rate of 1e-6.
inline constexpr double kPreferenceRateFactor = 0.05;

class Reference {
 public:
  Reference() = default;
  // Refuses a model with other tokens, and blames the task's `option`.
  Reference(const th::TaskSetup& setup, th::Predictor model, const char* option);

  // The longest sequence that both models take.
  size_t context() const { return context_; }

  // Runs the examples as one batch. Each sequence must have its languages.
  void infer(std::vector<th::Example> examples,
             const std::function<void(const th::Forward&)>& visit) const;

  // Adds to each causal sequence a column with the log-probabilities of its labels.
  void add_log_probs(std::span<th::Example> examples, const char* column,
                     double temperature = 1) const;

 private:
  th::Predictor model_;
  size_t context_ = 0;
  // Its ids of the languages, by those of the model in training.
  std::map<int32_t, int32_t> languages_;
};

}  // namespace tasks
