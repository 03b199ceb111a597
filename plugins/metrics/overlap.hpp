// How much a hypothesis and its reference have in common.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace metrics {

struct Overlap {
  double hypothesis = 0;
  double reference = 0;
  double shared = 0;

  Overlap& operator+=(const Overlap& more) {
    hypothesis += more.hypothesis;
    reference += more.reference;
    shared += more.shared;
    return *this;
  }

  double precision() const { return shared > 0 ? shared / hypothesis : 0; }
  double recall() const { return shared > 0 ? shared / reference : 0; }
  double f1() const { return shared > 0 ? 2 * shared / (hypothesis + reference) : 0; }
};

// Counts are clipped, as in BLEU: a repeated item matches as often as it occurs on the side with
// fewer.
template <class Item>
Overlap overlap(std::vector<Item> hypothesis, std::vector<Item> reference) {
  std::ranges::sort(hypothesis);
  std::ranges::sort(reference);
  std::vector<Item> shared;
  std::ranges::set_intersection(hypothesis, reference, std::back_inserter(shared));
  return {static_cast<double>(hypothesis.size()), static_cast<double>(reference.size()),
          static_cast<double>(shared.size())};
}

}  // namespace metrics
