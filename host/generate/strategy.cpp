#include "host/generate/strategy.hpp"

#include <trainhost/random.h>

#include <cmath>

#include "host/generate/sampling.hpp"

namespace trainhost {
namespace {

struct SearchOptions {
  th_decoding decoding;
  const GenerationConfig* config;
  const StopCondition* stops;
  int32_t limit;
  size_t forced;

  // Adds the token to the hypothesis, unless it is an end token.
  void extend(th::Hypothesis& hypothesis, int32_t token) const {
    hypothesis.ended = config->is_end(token);
    if (hypothesis.ended) return;
    hypothesis.tokens.push_back(token);
    hypothesis.ended = *stops && (*stops)(hypothesis.tokens);
  }
  size_t wanted() const { return std::max(decoding.hypotheses, 1); }
  double normalized(double log_prob, size_t length) const {
    return log_prob / std::pow(static_cast<double>(forced + length), decoding.length_penalty);
  }
};

// Independent samples. Greedy decoding is sampling at temperature 0.
class SamplingSearch : public Strategy {
 public:
  SamplingSearch(const SearchOptions& options, uint64_t key)
      : options_(options), key_(key), samples_(options.wanted()), live_(options.wanted()) {
    std::iota(live_.begin(), live_.end(), 0);
  }

  Extensions extend(std::span<const Row> rows) override {
    Extensions next;
    std::vector<size_t> still_live;
    for (size_t i = 0; i < live_.size(); ++i) {
      th::Hypothesis& sample = samples_[live_[i]];
      const size_t length = sample.tokens.size() + 1;
      const size_t row = length == 1 ? 0 : i;  // All start from the prompt's one row.
      const int32_t token = choose_token(rows[row], options_.decoding,
                                         th_random_unit(th_random(key_, live_[i]), length));
      sample.score += rows[row][token];
      options_.extend(sample, token);
      if (sample.ended || std::cmp_greater_equal(length, options_.limit)) {
        sample.score = options_.normalized(sample.score, length);
        continue;
      }
      still_live.push_back(live_[i]);
      next.parents.push_back(static_cast<int32_t>(row));
      next.tokens.push_back(token);
    }
    live_ = std::move(still_live);
    return next;
  }

  std::vector<th::Hypothesis> results() override { return std::move(samples_); }

 private:
  SearchOptions options_;
  uint64_t key_;
  std::vector<th::Hypothesis> samples_;
  std::vector<size_t> live_;
};

class BeamSearch : public Strategy {
 public:
  explicit BeamSearch(const SearchOptions& options)
      : options_(options), width_(options.decoding.beam), stop_(options.config->beam_stop) {}

  Extensions extend(std::span<const Row> rows) override {
    const size_t length = live_[0].tokens.size() + 1;
    const bool is_last = std::cmp_greater_equal(length, options_.limit);
    Extensions next;
    std::vector<th::Hypothesis> still_live;
    size_t taken = 0;
    for (size_t rank = 0; const Candidate& candidate : best_candidates(rows)) {
      if (taken == width_) break;
      const bool may_finish = rank++ < width_ || stop_ == BeamStop::kExact;
      th::Hypothesis extended{live_[candidate.parent].tokens, candidate.log_prob};
      options_.extend(extended, candidate.token);
      if (!extended.ended) ++taken;
      if (extended.ended || is_last) {
        extended.score = options_.normalized(extended.score, length);
        if (may_finish) finish(std::move(extended));
        continue;
      }
      still_live.push_back(std::move(extended));
      next.parents.push_back(candidate.parent);
      next.tokens.push_back(candidate.token);
    }
    live_ = std::move(still_live);
    if (stop_ == BeamStop::kExact) {
      // All that a hopeless beam leads to is hopeless too, so dropping it changes no result.
      while (!live_.empty() && cannot_win(live_.back(), length)) live_.pop_back();
    } else if (!live_.empty() && cannot_win(live_.front(), length)) {
      live_.clear();
    }
    next.parents.resize(live_.size());
    next.tokens.resize(live_.size());
    return next;
  }

  std::vector<th::Hypothesis> results() override {
    finished_.resize(std::min(finished_.size(), options_.wanted()));
    return std::move(finished_);
  }

 private:
  using BeamStop = GenerationConfig::BeamStop;

  struct Candidate {
    double log_prob;
    int32_t parent;
    int32_t token;
  };

  std::vector<Candidate> best_candidates(std::span<const Row> rows) const {
    std::vector<Candidate> candidates;
    th::Tokens tokens;
    for (int32_t parent = 0; parent < std::ssize(rows); ++parent) {
      find_likeliest(rows[parent], width_ + options_.config->end_tokens.size(), tokens);
      for (const int32_t token : tokens) {
        if (std::isinf(rows[parent][token])) break;
        candidates.push_back({live_[parent].score + rows[parent][token], parent, token});
      }
    }
    std::ranges::stable_sort(candidates, std::greater{}, &Candidate::log_prob);
    return candidates;
  }

  // How many finished beams it keeps.
  size_t kept() const { return stop_ == BeamStop::kExact ? options_.wanted() : width_; }

  void finish(th::Hypothesis hypothesis) {
    const auto place = std::ranges::upper_bound(finished_, hypothesis.score, std::greater{},
                                                &th::Hypothesis::score);
    finished_.insert(place, std::move(hypothesis));
    if (finished_.size() > kept()) finished_.pop_back();
  }

  // Whether a live beam could not join the results, even if all its further tokens were certain.
  // transformers' ways of stopping give up on it sooner.
  bool cannot_win(const th::Hypothesis& beam, size_t length) const {
    if (finished_.size() < kept()) return false;
    if (stop_ == BeamStop::kEarly) return true;
    size_t best_length = stop_ == BeamStop::kExact ? length + 1 : length;
    if (options_.decoding.length_penalty > 0 && stop_ != BeamStop::kHeuristic)
      best_length = options_.limit;
    return finished_.back().score >= options_.normalized(beam.score, best_length);
  }

  SearchOptions options_;
  size_t width_;
  BeamStop stop_;
  // Both best first. A live beam's score is its plain log-probability.
  std::vector<th::Hypothesis> live_{1};
  std::vector<th::Hypothesis> finished_;
};

}  // namespace

std::unique_ptr<Strategy> make_strategy(const th_decoding& decoding, const GenerationConfig& config,
                                        const StopCondition& stops, int32_t limit, uint64_t key,
                                        size_t forced) {
  const SearchOptions options{decoding, &config, &stops, limit, forced};
  if (decoding.beam > 1) return std::make_unique<BeamSearch>(options);
  return std::make_unique<SamplingSearch>(options, key);
}

}  // namespace trainhost
