#include "tasks/library/noise.hpp"

#include <cmath>

namespace tasks {
namespace {

double exponential(th::Random& random) { return -std::log1p(-random.unit()); }

}  // namespace

size_t poisson(double mean, th::Random& random) {
  // The arrivals of a unit-rate process before the time `mean`.
  size_t arrivals = 0;
  double time = exponential(random);
  while (time < mean) {
    ++arrivals;
    time += exponential(random);
  }
  return arrivals;
}

size_t stochastic_count(size_t total, double share, th::Random& random) {
  return std::min(total, static_cast<size_t>(static_cast<double>(total) * share + random.unit()));
}

th::Tokens shuffle_locally(th::TokenSpan tokens, double reach, th::Random& random) {
  std::vector<std::pair<double, int32_t>> placed;
  placed.reserve(tokens.size());
  for (const int32_t token : tokens) {
    placed.emplace_back(static_cast<double>(placed.size()) + reach * random.unit(), token);
  }
  std::ranges::sort(placed);
  th::Tokens shuffled(tokens.size());
  std::ranges::transform(placed, shuffled.begin(), &std::pair<double, int32_t>::second);
  return shuffled;
}

th::Tokens drop_tokens(th::TokenSpan tokens, double rate, th::Random& random) {
  th::Tokens kept;
  for (const int32_t token : tokens) {
    if (!random.chance(rate)) kept.push_back(token);
  }
  if (kept.empty() && !tokens.empty()) kept.push_back(tokens[random.below(tokens.size())]);
  return kept;
}

int32_t TokenMasker::operator()(int32_t token, th::Random& random) const {
  const double draw = random.unit();
  if (draw < keep) return token;
  return draw < keep + replace ? static_cast<int32_t>(random.below(vocabulary)) : mask;
}

th::Tokens mask_tokens(th::TokenSpan tokens, double rate, const TokenMasker& masker,
                       th::Random& random) {
  th::Tokens masked(tokens.begin(), tokens.end());
  for (int32_t& token : masked) {
    if (random.chance(rate)) token = masker(token, random);
  }
  return masked;
}

th::Tokens mask_spans(th::TokenSpan tokens, double rate, SpanLength length,
                      const TokenMasker& masker, th::Random& random) {
  // Shuffle the spans (as their lengths) among the untouched tokens (as nullopt).
  const size_t budget = stochastic_count(tokens.size(), rate, random);
  std::vector<std::optional<size_t>> pieces(tokens.size() - budget);
  for (size_t left = budget; left > 0;) {
    const size_t drawn =
        length.poisson ? poisson(length.mean, random) : static_cast<size_t>(length.mean);
    pieces.emplace_back(std::min(drawn, left));
    left -= std::min(drawn, left);
  }
  random.shuffle(pieces);

  th::Tokens masked;
  size_t next = 0;
  for (const std::optional<size_t>& span : pieces) {
    const int32_t first = span == 0 ? masker.mask : tokens[next];
    masked.push_back(span ? masker(first, random) : first);
    next += span.value_or(1);
  }
  return masked;
}

std::vector<bool> choose_positions(std::span<const double> weights, double rate, double mean_span,
                                   th::Random& random) {
  // Sorting by Exp(1) / weight is drawing by weight without replacement.
  std::vector<std::pair<double, size_t>> starts;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] > 0) starts.emplace_back(exponential(random) / weights[i], i);
  }
  std::ranges::sort(starts);

  std::vector<bool> chosen(weights.size());
  size_t left = std::max<size_t>(stochastic_count(starts.size(), rate, random), 1);
  for (const auto& [order, start] : starts) {
    if (left == 0) break;
    const size_t span = std::min(1 + poisson(mean_span - 1, random), left);
    const size_t end = std::min(start + span, weights.size());
    for (size_t i = start; i < end && weights[i] > 0 && !chosen[i]; ++i, --left) chosen[i] = true;
  }
  return chosen;
}

}  // namespace tasks
