#pragma once

#include <trainhost/predictor.h>

#include <span>
#include <vector>

namespace trainhost {

// The likeliest token if the temperature is 0. Otherwise the one that `draw`, uniform in [0, 1),
// picks among the top_k likeliest, cut further to the fewest that reach top_p of their probability.
int32_t choose_token(std::span<const float> log_probs, const th_decoding& decoding, double draw);

// The `count` likeliest tokens, likeliest first. Of equals, the lower id comes first.
void find_likeliest(std::span<const float> log_probs, size_t count, std::vector<int32_t>& tokens);

}  // namespace trainhost
