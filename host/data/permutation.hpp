#pragma once

#include <trainhost/random.h>

#include <algorithm>
#include <bit>

namespace trainhost {

// Where `index` goes in the random order of [0, size) that `key` stands for. It takes no memory,
// however large the size: a Feistel network permutes the next power of four, and values beyond the
// size are sent through it again.
inline uint64_t permute(uint64_t index, uint64_t size, uint64_t key) {
  constexpr uint64_t kRounds = 6;
  // Halves of fewer bits than this mix poorly.
  const unsigned half = std::max(3U, static_cast<unsigned>(std::bit_width(size - 1) + 1) / 2);
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = index >> half;
    uint64_t right = index & mask;
    for (uint64_t round = 0; round < kRounds; ++round) {
      left ^= th_random(key, right * kRounds + round) & mask;
      std::swap(left, right);
    }
    index = left << half | right;
  } while (index >= size);
  return index;
}

}  // namespace trainhost
