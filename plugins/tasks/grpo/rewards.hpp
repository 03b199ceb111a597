// The weighted rewards of a task, and the advantages that follow from them.
#pragma once

#include <map>
#include <trainhost/task.hpp>

namespace tasks::grpo {

// The samples of one record.
struct Group {
  size_t record;
  th::Example prompt;
  std::vector<th::Hypothesis> samples{};

  // As the rewards get them.
  std::string prompt_text{};
  std::string reference{};
  std::vector<std::string> completions{};

  // For each sample, the weighted sum of the rewards that apply to it, or NaN if none does.
  std::vector<double> rewards{};
};

class Rewards {
 public:
  Rewards() = default;
  // `option` is the task's `rewards`. Refuses training data that one of them could never score.
  Rewards(const th::TaskSetup& setup, const th_value& option);

  // Sets the groups' rewards, and logs the mean of each.
  void score(const th::Request& request, const th::TaskOutput& output,
             std::span<Group> groups) const;

 private:
  struct Term {
    std::string name;
    std::optional<th::Knots> weight;
    // By the language of the completions.
    std::map<std::string, th::Scorer, std::less<>> scorers{};

    std::string measure() const { return "rewards/" + name; }
  };

  std::vector<Term> terms_;
};

// Each reward less the group's mean; if `scales`, over its standard deviation. NaN gives 0.
std::vector<double> advantages_of(std::span<const double> rewards, bool scales);

}  // namespace tasks::grpo
