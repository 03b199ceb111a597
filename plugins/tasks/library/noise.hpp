// Noise for denoising and masked language modelling. All randomness comes from the caller's
// th::Random.
#pragma once

#include <trainhost/random.hpp>
#include <trainhost/record.hpp>

namespace tasks {

// Draws from a Poisson distribution, in time proportional to the mean.
size_t poisson(double mean, th::Random& random);

// total * share with stochastic rounding, so that the expected value is right even for short texts.
size_t stochastic_count(size_t total, double share, th::Random& random);

// Sorts the tokens by index + U[0, reach), so that each moves fewer than `reach` places.
th::Tokens shuffle_locally(th::TokenSpan tokens, double reach, th::Random& random);

// Deletes each token with probability `rate`. If all would be deleted, a random one is kept.
th::Tokens drop_tokens(th::TokenSpan tokens, double rate, th::Random& random);

// BERT's masking rule: a chosen token becomes the mask token, stays, or becomes a random token.
struct TokenMasker {
  int32_t mask = 0;
  // The probabilities that the token stays, and that it becomes a random id below `vocabulary`.
  double keep = 0;
  double replace = 0;
  int32_t vocabulary = 0;

  int32_t operator()(int32_t token, th::Random& random) const;
};

// Applies the masker to each token with probability `rate`.
th::Tokens mask_tokens(th::TokenSpan tokens, double rate, const TokenMasker& masker,
                       th::Random& random);

struct SpanLength {
  double mean = 1;
  // Whether lengths are drawn from a Poisson distribution. If not, each is the mean.
  bool poisson = false;
};

// BART's text infilling: covers `rate` of the tokens with spans that do not overlap, and replaces
// each span with one masked token. An empty span inserts a mask.
th::Tokens mask_spans(th::TokenSpan tokens, double rate, SpanLength length,
                      const TokenMasker& masker, th::Random& random);

// Chooses `rate` of the positions with a weight above 0, and at least one. Spans of
// 1 + Poisson(mean_span - 1) positions start at places drawn by weight, without replacement.
std::vector<bool> choose_positions(std::span<const double> weights, double rate, double mean_span,
                                   th::Random& random);

}  // namespace tasks
