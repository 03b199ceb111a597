#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <cmath>
#include <numeric>
#include <trainhost/random.hpp>

#include "host/generate/sampling.hpp"
#include "host/generate/strategy.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {
namespace {

constexpr int32_t kEnd = 0;
constexpr int32_t kVocabulary = 4;
constexpr int32_t kLimit = 4;

// A random language: what follows a prefix is a function of the prefix and the seed.
std::vector<float> log_probs_after(const th::Tokens& prefix, uint64_t seed) {
  for (const int32_t token : prefix) seed = th_random(seed, token);
  th::Random random(th::subkey(seed, "next"));
  std::vector<float> values(kVocabulary);
  double total = 0;
  for (float& value : values) total += std::exp(value = static_cast<float>(3 * random.unit()));
  for (float& value : values) value -= static_cast<float>(std::log(total));
  return values;
}

th::Tensor as_rows(const std::vector<float>& values, int64_t rows) {
  static const bool is_started = (start_tensor_runtime(1, false), true);
  REQUIRE(is_started);
  return th::Tensor::of(values).call("view", th::Shape{rows, -1});
}

Hypotheses decode(const th_decoding& decoding, uint64_t seed) {
  const GenerationConfig config{.end_tokens = {kEnd}};
  const GenerationRequest request{{{{{.tokens = {1}}}}, seed}, decoding, &config};
  const auto strategy = make_strategy(request, kLimit);
  for (std::vector<th::Tokens> rows(1); !rows.empty();) {
    std::vector<float> log_probs;
    for (const th::Tokens& row : rows) {
      std::ranges::copy(log_probs_after(row, seed), std::back_inserter(log_probs));
    }
    const Extensions next = strategy->extend(
        choose_on_cpu(as_rows(log_probs, std::ssize(rows)), strategy->query(), decoding));
    std::vector<th::Tokens> extended;
    for (size_t i = 0; i < next.tokens.size(); ++i) {
      extended.emplace_back(rows[next.parents[i]]).push_back(next.tokens[i]);
    }
    rows = extended;
  }
  return strategy->results();
}

th::Tokens tokens_of(const std::vector<Candidate>& answer) {
  th::Tokens tokens(answer.size());
  std::ranges::transform(answer, tokens.begin(), &Candidate::token);
  return tokens;
}

TokenQuery even_draws(int count) {
  TokenQuery query;
  for (int i = 0; i < count; ++i) query.draws.push_back({0, (i + 0.5) / count});
  return query;
}

void enumerate(const th::Tokens& prefix, double log_prob, double penalty, uint64_t seed,
               std::vector<th::Hypothesis>& all) {
  const std::vector<float> next = log_probs_after(prefix, seed);
  const auto length = static_cast<double>(prefix.size() + 1);
  for (int32_t token = 0; token < kVocabulary; ++token) {
    th::Tokens longer = prefix;
    if (token != kEnd) longer.push_back(token);
    if (token == kEnd || length == kLimit) {
      all.push_back({longer, (log_prob + next[token]) / std::pow(length, penalty), token == kEnd});
    } else {
      enumerate(longer, log_prob + next[token], penalty, seed, all);
    }
  }
}

TEST_CASE("a beam wide enough finds the n best of all sequences, though it stops early") {
  const uint64_t seed = GENERATE(range(0, 20));
  const double penalty = GENERATE(-0.5, 0.0, 0.6, 1.0, 2.0);
  std::vector<th::Hypothesis> all;
  enumerate({}, 0, penalty, seed, all);
  std::ranges::sort(all, std::greater{}, &th::Hypothesis::score);

  const auto found = decode({.beam = 81, .length_penalty = penalty, .hypotheses = 3}, seed);
  REQUIRE(found.size() == 3);
  for (size_t i = 0; i < found.size(); ++i) {
    CHECK(found[i].tokens == all[i].tokens);
    CHECK(found[i].ended == all[i].ended);
    CHECK(found[i].score == Catch::Approx(all[i].score));
  }
}

TEST_CASE("dropping hopeless beams leaves a narrow search's best as it is") {
  const uint64_t seed = GENERATE(range(0, 40));
  const double penalty = GENERATE(-0.5, 0.0, 1.0);
  const int32_t beam = GENERATE(2, 3);
  // No beam is hopeless while results are missing, and there can never be this many.
  const auto unpruned = decode({.beam = beam, .length_penalty = penalty, .hypotheses = 99}, seed);
  const auto pruned = decode({.beam = beam, .length_penalty = penalty}, seed);
  CHECK(pruned.at(0).tokens == unpruned.at(0).tokens);
  CHECK(pruned.at(0).score == unpruned.at(0).score);
}

TEST_CASE("the likeliest tokens are those that a stable sort puts first") {
  th::Random random(GENERATE(range(0, 20)));
  std::vector<float> log_probs(1 + random.below(700));
  for (float& value : log_probs) value = -static_cast<float>(random.below(300));  // Some tie.
  std::vector<int32_t> expected(log_probs.size());
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::stable_sort(expected, std::greater{}, [&](int32_t each) { return log_probs[each]; });

  const size_t count = GENERATE(1, 6, 50);
  expected.resize(std::min(count, expected.size()));
  const TokenQuery query{.likeliest = static_cast<int64_t>(count)};
  CHECK(tokens_of(choose_on_cpu(as_rows(log_probs, 1), query, {})) == expected);
}

TEST_CASE("greedy decoding takes the likeliest token each time") {
  const uint64_t seed = GENERATE(range(0, 20));
  th::Tokens expected;
  while (expected.size() < kLimit) {
    const std::vector<float> next = log_probs_after(expected, seed);
    const auto token = static_cast<int32_t>(std::ranges::max_element(next) - next.begin());
    if (token == kEnd) break;
    expected.push_back(token);
  }
  CHECK(decode({}, seed).at(0).tokens == expected);
}

TEST_CASE("sampling follows the temperature, top-k and top-p") {
  const auto [decoding, expected] = GENERATE(table<th_decoding, std::array<double, 4>>({
      {{.temperature = 1}, {0.1, 0.4, 0.2, 0.3}},
      {{.temperature = 0.5}, {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}},
      {{.temperature = 1, .top_k = 2}, {0, 4 / 7.0, 0, 3 / 7.0}},
      {{.temperature = 1, .top_p = 0.75}, {0, 4 / 9.0, 2 / 9.0, 3 / 9.0}},
      {{.temperature = 1, .top_k = 2, .top_p = 0.5}, {0, 1, 0, 0}},
  }));
  const auto choose = GENERATE(&choose_on_cpu, &choose_on_device);
  const std::vector log_probs{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
  constexpr int kDraws = 10000;
  std::array<double, 4> shares{};
  for (const auto [token, log_prob] : choose(as_rows(log_probs, 1), even_draws(kDraws), decoding)) {
    REQUIRE(log_prob == log_probs.at(token));
    shares.at(token) += 1.0 / kDraws;
  }
  for (size_t token = 0; token < shares.size(); ++token) {
    CHECK(shares[token] == Catch::Approx(expected[token]).margin(2e-4));
  }
}

TEST_CASE("a CPU and a device choose the same tokens from a large vocabulary") {
  const th_decoding decoding = GENERATE(values<th_decoding>({{},
                                                             {.temperature = 0.7},
                                                             {.temperature = 1, .top_k = 300},
                                                             {.temperature = 2, .top_p = 0.9}}));
  th::Random random(1);
  std::vector<float> scores(3001);
  for (float& score : scores) {
    score = random.chance(0.2) ? -INFINITY : static_cast<float>(-9 * random.unit());
  }
  const th::Tensor log_probs = as_rows(scores, 1).call("log_softmax.int", 1);
  for (const TokenQuery& query : {even_draws(50), TokenQuery{.likeliest = 7}}) {
    CHECK(tokens_of(choose_on_cpu(log_probs, query, decoding)) ==
          tokens_of(choose_on_device(log_probs, query, decoding)));
  }
}

}  // namespace
}  // namespace trainhost
