// Scores programs by their unit tests: computational accuracy (Rozière et al., 2020) for beams, and
// pass@k (Chen et al., 2021) for samples.
#include <cmath>
#include <set>
#include <trainhost/metric.hpp>

#include "common/first_passing.hpp"

namespace {

// The chance that k of the samples, drawn without replacement, include one that passed.
double pass_at(size_t k, size_t samples, size_t passed) {
  if (samples - passed < k) return 1;
  double all_fail = 1;
  for (size_t drawn = 0; drawn < k; ++drawn) {
    all_fail *=
        static_cast<double>(samples - passed - drawn) / static_cast<double>(samples - drawn);
  }
  return 1 - all_fail;
}

// The columns "NAME", "NAME.2" and so on.
std::vector<std::string> numbered_texts(th::Record result, const char* name) {
  std::vector<std::string> texts{std::string(result.text(name))};
  for (std::string next; result.has((next = th::numbered(name, texts.size())).c_str());) {
    texts.emplace_back(result.text(next.c_str()));
  }
  return texts;
}

double share(double part, size_t whole) {
  return whole == 0 ? NAN : part / static_cast<double>(whole);
}

class Pass {
 public:
  explicit Pass(const th::Host& host) : chosen_ks_(host.find<std::vector<int32_t>>("k")) {}

  void declare(const th::MetricSetup& setup) {
    language_ = setup.language();
    runner_ = setup.runner(language_);
    has_beams_ = setup.beams() > 1;
    choose_ks(setup.samples());
    if (!ks_.empty()) setup.want_samples();

    setup.add_score("ca@1", true);
    if (has_beams_) setup.add_score("ca@" + std::to_string(setup.beams()), true);
    for (const int32_t k : ks_) setup.add_score("pass@" + std::to_string(k), true);
    for (th_verdict verdict = TH_VERDICT_PASSED; verdict <= TH_VERDICT_UNJUDGEABLE; ++verdict) {
      setup.add_score(th_verdict_name(verdict), verdict == TH_VERDICT_PASSED);
    }
    setup.add_score("problems", true);
    setup.add_score("untested", false);
  }

  std::vector<double> score(std::span<const th::Record> results) const {
    std::vector<th::Record> tested;
    std::vector<common::RankedCandidates> problems;
    for (const th::Record& result : results) {
      const std::string_view problem = result.text((TH_COLUMN_TESTS_PREFIX + language_).c_str());
      if (problem.empty()) continue;
      tested.push_back(result);
      problems.push_back({problem, numbered_texts(result, "hypothesis")});
    }
    std::array<double, TH_VERDICT_UNJUDGEABLE + 1> verdicts{};
    double first_passed = 0;
    for (const common::SearchResult& outcome : common::find_first_passing(runner_, problems)) {
      ++verdicts.at(outcome.passed_rank ? TH_VERDICT_PASSED : outcome.first_verdict);
      first_passed += outcome.passed_rank == 0 ? 1 : 0;
    }

    std::vector scores{share(first_passed, tested.size())};
    if (has_beams_) scores.push_back(share(verdicts[TH_VERDICT_PASSED], tested.size()));
    if (!ks_.empty()) std::ranges::copy(score_samples(tested), std::back_inserter(scores));
    scores.insert(scores.end(), verdicts.begin() + TH_VERDICT_PASSED, verdicts.end());
    scores.push_back(static_cast<double>(tested.size()));
    scores.push_back(static_cast<double>(results.size() - tested.size()));
    return scores;
  }

 private:
  void choose_ks(int32_t samples) {
    if (!chosen_ks_) {
      ks_ = {1, 10, 100, samples};
      std::erase_if(ks_, [&](int32_t k) { return k == 0 || k > samples; });
      return;
    }
    ks_ = {chosen_ks_->begin(), chosen_ks_->end()};
    if (!ks_.empty() && *ks_.rbegin() > samples) {
      throw th::OptionError("k", "has " + std::to_string(*ks_.rbegin()) +
                                     ", but the task's eval.samples is only " +
                                     std::to_string(samples));
    }
  }

  std::vector<double> score_samples(std::span<const th::Record> results) const {
    std::vector<std::vector<std::string>> samples;
    std::vector<th::Trial> trials;
    samples.reserve(results.size());
    for (const th::Record& result : results) {
      for (const std::string& sample : samples.emplace_back(numbered_texts(result, "sample"))) {
        trials.push_back({th::problem_of(result, language_), sample});
      }
    }
    const std::vector<th::Ruling> rulings = runner_.judge(trials);
    std::vector<double> scores(ks_.size());
    std::span rest(rulings);
    for (const std::vector<std::string>& own : samples) {
      const size_t passed = std::ranges::count_if(rest.first(own.size()), &th::Ruling::passed);
      rest = rest.subspan(own.size());
      for (auto sum = scores.begin(); const int32_t k : ks_) {
        *sum++ += pass_at(k, own.size(), passed);
      }
    }
    for (double& score : scores) score = share(score, results.size());
    return scores;
  }

  std::optional<std::vector<int32_t>> chosen_ks_;
  std::set<int32_t> ks_;
  std::string language_;
  th::Judge runner_;
  bool has_beams_ = false;
};

}  // namespace

TH_EXPORT(th::metric<Pass>({
    .name = "pass",
    .summary = "Runs unit tests: ca@N for beams, pass@K for samples, and each verdict's count",
    .options = {th::option("k", TH_OPTION_INT, nullptr,
                           "Each K of pass@K; by default eval.samples, and 1, 10 and 100 up to it",
                           "[1, 1e6]", TH_OPTION_LIST)},
}))
