// A stream of random numbers from a key (see random.h), which advances the counter with each draw.
#pragma once

#include <trainhost/random.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace th {

// Derives the key of an independent stream from `key` and a name, like JAX's fold_in.
inline uint64_t subkey(uint64_t key, std::string_view name) {
  for (const char letter : name) key = th_random(key, static_cast<unsigned char>(letter));
  return th_random(key, name.size());
}

// Use this and not <random>, whose distributions differ between standard libraries.
class Random {
 public:
  explicit Random(uint64_t key) : key_(key) {}

  uint64_t bits() { return th_random(key_, counter_++); }
  double unit() { return th_random_unit(key_, counter_++); }
  size_t below(size_t bound) { return th_random_below(key_, counter_++, bound); }
  bool chance(double probability) { return unit() < probability; }

  template <class Container>
  void shuffle(Container& items) {
    for (size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace th
