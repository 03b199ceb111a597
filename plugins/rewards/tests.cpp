// Rewards code that passes its unit tests.
#include <cmath>
#include <trainhost/reward.hpp>

namespace {

class Tests {
 public:
  void declare(const th::RewardSetup& setup, th_reward_info& info) {
    language_ = setup.language();
    runner_ = setup.runner(language_);
    column_ = TH_COLUMN_TESTS_PREFIX + language_;
    info.needs = column_.c_str();
  }

  std::vector<double> score(std::span<const th::Record> samples) const {
    std::vector<th::Trial> trials;
    std::vector<size_t> tested;
    for (size_t i = 0; i < samples.size(); ++i) {
      const std::string_view problem = th::problem_of(samples[i], language_);
      if (problem.empty()) continue;
      trials.push_back({problem, samples[i].text(TH_COLUMN_COMPLETION)});
      tested.push_back(i);
    }
    std::vector<double> rewards(samples.size(), NAN);
    const std::vector<th::Ruling> rulings = runner_.judge(trials);
    for (size_t i = 0; i < rulings.size(); ++i) {
      if (rulings[i].verdict == TH_VERDICT_UNJUDGEABLE) continue;
      rewards[tested[i]] = rulings[i].passed() ? 1 : 0;
    }
    return rewards;
  }

 private:
  std::string language_;
  std::string column_;
  th::Judge runner_;
};

}  // namespace

TH_EXPORT(th::reward<Tests>({
    .name = "tests",
    .summary = "1 if the completion passes its problem's unit tests; else 0",
}))
