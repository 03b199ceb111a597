#pragma once

#include <cmath>
#include <trainhost/reward.hpp>

namespace rewards {

// The best score against any of a sample's right answers, or NaN if there is none.
template <class Score>
double best_over_references(th::Record sample, Score score) {
  std::string_view rest = sample.text(TH_COLUMN_REFERENCE);
  if (sample.has(TH_COLUMN_REFERENCES)) rest = sample.text(TH_COLUMN_REFERENCES);
  double best = NAN;
  while (!rest.empty()) {
    const std::string_view reference = rest.substr(0, rest.find('\0'));
    best = std::fmax(best, score(reference));
    rest.remove_prefix(std::min(reference.size() + 1, rest.size()));
  }
  return best;
}

}  // namespace rewards
