// Takes tokens from rows of log-probabilities: the likeliest few for a beam, or a sample.
#pragma once

#include <trainhost/predictor.h>

#include <trainhost/tensor.hpp>

namespace trainhost {

struct Candidate {
  int32_t token;
  float log_prob;
};

struct TokenQuery {
  struct Draw {
    int64_t row;
    // Uniform in [0, 1).
    double unit;
  };

  // If above 0, the answer has so many likeliest tokens of every row, or all that the row has.
  int64_t likeliest = 0;
  // Otherwise it has a token for each of these: the likeliest if the temperature is 0, and else a
  // sample among the top_k likeliest, cut further to the fewest that reach top_p of their
  // probability.
  std::vector<Draw> draws{};
};

// These two give the same answer, but for ties and rounding. The second works on any device, and
// downloads nothing but its answer.
std::vector<Candidate> choose_on_cpu(const th::Tensor& log_probs, const TokenQuery& query,
                                     const th_decoding& decoding);
std::vector<Candidate> choose_on_device(const th::Tensor& log_probs, const TokenQuery& query,
                                        const th_decoding& decoding);

// The softmax of this gives the probabilities to sample by. The floor keeps the quotients finite.
inline th::Tensor with_temperature(const th::Tensor& log_probs, const th_decoding& decoding) {
  if (decoding.temperature == 1) return log_probs;
  return log_probs.call("div.Scalar", std::max(decoding.temperature, 1e-20));
}

inline bool has_top_p(const th_decoding& decoding) {
  return decoding.top_p > 0 && decoding.top_p < 1;
}

}  // namespace trainhost
