// Each draw has a fixed key, so the figures never change. Margins are about four standard errors.
#include "tasks/library/noise.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cmath>

namespace {

using Catch::Matchers::WithinAbs;

constexpr int trials = 20'000;
constexpr int32_t mask = -1;
constexpr tasks::TokenMasker always_mask{.mask = mask};

th::Tokens numbered(size_t size) {
  th::Tokens tokens(size);
  std::iota(tokens.begin(), tokens.end(), 0);
  return tokens;
}

template <class Statistic>
double mean_of(Statistic statistic) {
  double sum = 0;
  for (int trial = 0; trial < trials; ++trial) {
    th::Random random(trial);
    sum += static_cast<double>(statistic(random));
  }
  return sum / trials;
}

double poisson_mass(double mean, size_t count) {
  const auto k = static_cast<double>(count);
  return std::exp(-mean) * std::pow(mean, k) / std::tgamma(k + 1);
}

th::Tokens without_masks(th::Tokens tokens) {
  std::erase(tokens, mask);
  return tokens;
}

}  // namespace

TEST_CASE("poisson has Poisson's probabilities") {
  const size_t count = GENERATE(0, 1, 3, 6);
  CHECK_THAT(mean_of([&](auto& random) { return tasks::poisson(3, random) == count; }),
             WithinAbs(poisson_mass(3, count), 0.012));
}

TEST_CASE("stochastic_count is right on average, even for short texts") {
  CHECK_THAT(mean_of([](auto& random) { return tasks::stochastic_count(3, 0.1, random); }),
             WithinAbs(0.3, 0.013));
  CHECK(mean_of([](auto& random) { return tasks::stochastic_count(7, 1, random); }) == 7);
  CHECK(mean_of([](auto& random) { return tasks::stochastic_count(7, 0, random); }) == 0);
}

TEST_CASE("shuffle_locally permutes within its reach") {
  const th::Tokens tokens = numbered(20);
  int32_t farthest = 0;
  const double permutations = mean_of([&](auto& random) {
    const th::Tokens shuffled = tasks::shuffle_locally(tokens, 3, random);
    for (int32_t i = 0; i < 20; ++i) farthest = std::max(farthest, std::abs(shuffled[i] - i));
    return std::ranges::is_permutation(shuffled, tokens);
  });
  CHECK(permutations == 1);
  CHECK(farthest == 2);
}

TEST_CASE("shuffle_locally swaps neighbours with probability (reach - 1)^2 / (2 reach^2)") {
  const double reach = GENERATE(1, 2, 3, 10);
  CHECK_THAT(mean_of([&](auto& random) {
               return tasks::shuffle_locally(numbered(2), reach, random).front();
             }),
             WithinAbs((reach - 1) * (reach - 1) / (2 * reach * reach), 0.014));
}

TEST_CASE("drop_tokens deletes each token independently, and keeps the order") {
  const auto kept = [](auto& random) { return tasks::drop_tokens(numbered(10), 0.2, random); };
  CHECK_THAT(mean_of([&](auto& random) { return kept(random).size(); }), WithinAbs(8, 0.04));
  CHECK_THAT(mean_of([&](auto& random) { return kept(random).size() == 10; }),
             WithinAbs(std::pow(0.8, 10), 0.009));
  CHECK(mean_of([&](auto& random) { return std::ranges::is_sorted(kept(random)); }) == 1);
}

TEST_CASE("drop_tokens brings back one token, any of them, if none is left") {
  const int32_t token = GENERATE(0, 3);
  CHECK_THAT(mean_of([&](auto& random) {
               return tasks::drop_tokens(numbered(4), 1, random) == th::Tokens{token};
             }),
             WithinAbs(0.25, 0.013));
}

TEST_CASE("a masker masks, keeps and replaces in its proportions") {
  constexpr tasks::TokenMasker masker{.mask = mask, .keep = 0.1, .replace = 0.3, .vocabulary = 2};
  const auto share_of = [&](int32_t result) {
    return mean_of([&](auto& random) { return masker(7, random) == result; });
  };
  CHECK_THAT(share_of(mask), WithinAbs(0.6, 0.014));
  CHECK_THAT(share_of(7), WithinAbs(0.1, 0.009));
  CHECK_THAT(share_of(0), WithinAbs(0.15, 0.01));
  CHECK_THAT(share_of(1), WithinAbs(0.15, 0.01));
}

TEST_CASE("mask_tokens masks each token in place") {
  const size_t place = GENERATE(0, 9);
  const auto token = [&](auto& random) {
    return tasks::mask_tokens(numbered(10), 0.3, always_mask, random).at(place);
  };
  CHECK_THAT(mean_of([&](auto& random) { return token(random) == mask; }), WithinAbs(0.3, 0.013));
  CHECK_THAT(mean_of([&](auto& random) { return std::cmp_equal(token(random), place); }),
             WithinAbs(0.7, 0.013));
}

TEST_CASE("mask_spans removes exactly its budget, and keeps the rest in order") {
  const tasks::SpanLength length{.mean = 3, .poisson = GENERATE(false, true)};
  CHECK(mean_of([&](auto& random) {
          const th::Tokens kept =
              without_masks(tasks::mask_spans(numbered(40), 0.25, length, always_mask, random));
          return kept.size() == 30 && std::ranges::is_sorted(kept);
        }) == 1);
}

TEST_CASE("mask_spans leaves one mask for each fixed span") {
  CHECK(mean_of([](auto& random) {
          const auto tokens = tasks::mask_spans(numbered(40), 0.25, {3}, always_mask, random);
          return std::ranges::count(tokens, mask) == 4;  // 3 + 3 + 3 + 1
        }) == 1);
}

TEST_CASE("mask_spans draws Poisson lengths, of which 0 inserts a mask") {
  th::Random random(1);
  const th::Tokens tokens =
      tasks::mask_spans(numbered(600'000), 0.1, {3, true}, always_mask, random);
  // A mask between two tokens shows its span's length; neighbouring spans do not.
  std::vector<double> lengths(30);
  double spans = 0;
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    if (tokens[i] != mask || tokens[i - 1] == mask || tokens[i + 1] == mask) continue;
    ++lengths.at(tokens[i + 1] - tokens[i - 1] - 1);
    ++spans;
  }
  for (size_t length = 0; length < 8; ++length) {
    CHECK_THAT(lengths[length] / spans, WithinAbs(poisson_mass(3, length), 0.012));
  }
}

TEST_CASE("noise leaves an empty text empty") {
  th::Random random(1);
  CHECK(tasks::shuffle_locally({}, 3, random).empty());
  CHECK(tasks::drop_tokens({}, 1, random).empty());
  CHECK(tasks::mask_spans({}, 1, {3, true}, always_mask, random).empty());
  CHECK(tasks::choose_positions(std::vector{0.0}, 1, 1, random) == std::vector{false});
}

TEST_CASE("choose_positions gives its rate to each position with a weight, and none to others") {
  std::vector<double> weights(31, 1);
  weights[5] = 0;
  const auto rate_at = [&](size_t place) {
    return mean_of([&](auto& random) -> bool {
      return tasks::choose_positions(weights, 0.15, 1, random)[place];
    });
  };
  CHECK_THAT(rate_at(0), WithinAbs(0.15, 0.01));
  CHECK_THAT(rate_at(30), WithinAbs(0.15, 0.01));
  CHECK(rate_at(5) == 0);
}

TEST_CASE("choose_positions takes at least one position, in proportion to its weight") {
  const size_t place = GENERATE(0, 1, 2);
  const std::vector<double> weights{1, 2, 5};
  CHECK_THAT(mean_of([&](auto& random) -> bool {
               return tasks::choose_positions(weights, 0.01, 1, random)[place];
             }),
             WithinAbs(weights[place] / 8, 0.014));
}

TEST_CASE("choose_positions makes spans of the mean length at the same rate") {
  th::Random random(1);
  const auto chosen = tasks::choose_positions(std::vector<double>(400'000, 1), 0.01, 3, random);
  double runs = 0;
  for (size_t i = 0; i < chosen.size(); ++i) runs += chosen[i] && (i == 0 || !chosen[i - 1]);
  CHECK(std::ranges::count(chosen, true) == 4000);
  CHECK_THAT(4000 / runs, WithinAbs(3, 0.16));
}
