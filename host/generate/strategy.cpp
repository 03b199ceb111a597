#include "host/generate/strategy.hpp"

#include <trainhost/random.h>

#include <cmath>

namespace trainhost {
namespace {

struct SearchOptions {
  th_decoding decoding;
  const GenerationConfig* config;
  const StopCondition* stops;
  int32_t limit;
  // The tokens of the prompt that count in a beam's length.
  size_t forced;

  // Adds the token to the hypothesis, unless it is an end token. Its score is a plain sum.
  void extend(th::Hypothesis& hypothesis, Candidate next) const {
    hypothesis.score += next.log_prob;
    hypothesis.log_probs.push_back(next.log_prob);
    hypothesis.ended = config->is_end(next.token);
    if (hypothesis.ended) {
      hypothesis.end_token = next.token;
      return;
    }
    hypothesis.tokens.push_back(next.token);
    hypothesis.ended = hypothesis.stopped = *stops && (*stops)(hypothesis.tokens);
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

  th::TokenSpan generated(size_t row) const override { return samples_[live_[row]].tokens; }

  TokenQuery query() const override {
    TokenQuery query;
    for (size_t i = 0; i < live_.size(); ++i) {
      query.draws.push_back({row_of(i), th_random_unit(th_random(key_, live_[i]), length_ + 1)});
    }
    return query;
  }

  Extensions extend(std::span<const Candidate> answer) override {
    const size_t length = length_ + 1;
    Extensions next;
    std::vector<size_t> still_live;
    for (size_t i = 0; i < live_.size(); ++i) {
      th::Hypothesis& sample = samples_[live_[i]];
      options_.extend(sample, answer[i]);
      if (sample.ended || std::cmp_greater_equal(length, options_.limit)) {
        sample.score = options_.normalized(sample.score, length);
        continue;
      }
      still_live.push_back(live_[i]);
      next.parents.push_back(row_of(i));
      next.tokens.push_back(answer[i].token);
    }
    length_ = length;
    live_ = std::move(still_live);
    return next;
  }

  Hypotheses results() override { return std::move(samples_); }

 private:
  // All samples start from the prompt's one row.
  int32_t row_of(size_t live) const { return length_ == 0 ? 0 : static_cast<int32_t>(live); }

  SearchOptions options_;
  uint64_t key_;
  size_t length_ = 0;
  Hypotheses samples_;
  std::vector<size_t> live_;
};

class BeamSearch : public Strategy {
 public:
  explicit BeamSearch(const SearchOptions& options)
      : options_(options), width_(options.decoding.beam), stop_(options.config->beam_stop) {}

  th::TokenSpan generated(size_t row) const override { return live_[row].tokens; }

  TokenQuery query() const override {
    return {.likeliest = static_cast<int64_t>(width_ + options_.config->end_tokens.size())};
  }

  Extensions extend(std::span<const Candidate> answer) override {
    const size_t length = live_[0].tokens.size() + 1;
    const bool is_last = std::cmp_greater_equal(length, options_.limit);
    Extensions next;
    Hypotheses still_live;
    size_t taken = 0;
    for (size_t rank = 0; const Branch& branch : best_branches(answer)) {
      if (taken == width_) break;
      const bool may_finish = rank++ < width_ || stop_ == BeamStop::kExact;
      th::Hypothesis extended = live_[branch.parent];
      options_.extend(extended, branch.next);
      if (!extended.ended) ++taken;
      if (extended.ended || is_last) {
        extended.score = options_.normalized(extended.score, length);
        if (may_finish) finish(std::move(extended));
        continue;
      }
      still_live.push_back(std::move(extended));
      next.parents.push_back(branch.parent);
      next.tokens.push_back(branch.next.token);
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

  Hypotheses results() override {
    finished_.resize(std::min(finished_.size(), options_.wanted()));
    return std::move(finished_);
  }

 private:
  using BeamStop = GenerationConfig::BeamStop;

  struct Branch {
    double log_prob;
    int32_t parent;
    Candidate next;
  };

  std::vector<Branch> best_branches(std::span<const Candidate> answer) const {
    std::vector<Branch> branches;
    branches.reserve(answer.size());
    for (size_t i = 0; i < answer.size(); ++i) {
      if (std::isinf(answer[i].log_prob)) continue;
      const auto parent = static_cast<int32_t>(i / (answer.size() / live_.size()));
      branches.push_back({live_[parent].score + answer[i].log_prob, parent, answer[i]});
    }
    std::ranges::stable_sort(branches, std::greater{}, &Branch::log_prob);
    return branches;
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
  Hypotheses live_ = Hypotheses(1);
  Hypotheses finished_;
};

// transformers forces a target language's token where the prompt has it here, and so counts it in a
// beam's length.
size_t forced_tokens(const Example& prompt, const GenerationConfig& config) {
  const bool has_source = prompt.sequences.size() > 1;
  const bool follows_transformers = config.beam_stop != GenerationConfig::BeamStop::kExact;
  return has_source && follows_transformers ? prompt.sequences.back().tokens.size() - 1 : 0;
}

}  // namespace

std::unique_ptr<Strategy> make_strategy(const GenerationRequest& request, int32_t limit) {
  const SearchOptions options{request.decoding, request.config, &request.stops, limit,
                              forced_tokens(request.prompt, *request.config)};
  if (request.decoding.beam > 1) return std::make_unique<BeamSearch>(options);
  return std::make_unique<SamplingSearch>(options, request.prompt.key);
}

}  // namespace trainhost
