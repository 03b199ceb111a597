// Ways to damage text for a model to repair. Every draw comes from the caller's th::Random.
#pragma once

#include <trainhost/random.hpp>
#include <trainhost/record.hpp>

namespace tasks {

// A Poisson variate, in time proportional to the mean.
size_t poisson(double mean, th::Random& random);

// `share` of `total`, rounded up or down at random so that short texts get no more than their
// share.
size_t portion(size_t total, double share, th::Random& random);

// Sorts the tokens by index + U[0, reach), so that each moves fewer than `reach` places.
th::Tokens shuffle_locally(th::TokenSpan tokens, double reach, th::Random& random);

// Deletes each token with probability `rate`. If none is left, one comes back.
th::Tokens drop_tokens(th::TokenSpan tokens, double rate, th::Random& random);

// What a token that was chosen for hiding turns into.
struct Disguise {
  int32_t mask = 0;
  // The probabilities that it stays, and that it becomes any id below `vocabulary`, instead.
  double keep = 0;
  double replace = 0;
  int32_t vocabulary = 0;

  int32_t operator()(int32_t token, th::Random& random) const;
};

// Disguises each token with probability `rate`.
th::Tokens blank_tokens(th::TokenSpan tokens, double rate, const Disguise& disguise,
                        th::Random& random);

struct SpanLength {
  double mean = 1;
  // Otherwise it is always the mean.
  bool poisson = false;
};

// Covers `rate` of the tokens with spans that do not overlap, and leaves one disguised token in
// the place of each. A span of no tokens inserts a mask.
th::Tokens blank_spans(th::TokenSpan tokens, double rate, SpanLength length,
                       const Disguise& disguise, th::Random& random);

// Chooses `rate` of the positions with a weight above 0, and at least one. Spans of
// 1 + Poisson(mean_span - 1) positions start at places drawn by weight, without replacement.
std::vector<bool> choose_positions(std::span<const double> weights, double rate, double mean_span,
                                   th::Random& random);

}  // namespace tasks
