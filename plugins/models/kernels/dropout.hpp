// Dropout's mask is a function of a seed for each token and of the channel. It is never stored: the
// backward pass recomputes it.
#pragma once

#include <cstdint>
#include <vector>

namespace models {

struct Dropout {
  double rate = 0;
  // One for each token, if `rate` is above 0.
  std::vector<uint32_t> seeds;

  explicit operator bool() const { return rate > 0; }

  // An element is kept if the hash of (seed + channel * kChannelStep) is at least this.
  uint32_t threshold() const { return static_cast<uint32_t>(rate * 0x1p32); }
  float scale() const { return static_cast<float>(1 / (1 - rate)); }

  // The same mask, for a tensor that has only the channels from `first` on.
  Dropout from_channel(int64_t first) && {
    for (uint32_t& seed : seeds) seed += static_cast<uint32_t>(first) * kChannelStep;
    return std::move(*this);
  }

  // The hash has the shifts and multipliers of MurmurHash3's 32-bit finaliser.
  static constexpr uint32_t kChannelStep = 0x9e3779b9;
  static constexpr uint32_t kMultipliers[] = {0x85ebca6b, 0xc2b2ae35};
  static constexpr int kShifts[] = {16, 13, 16};
};

}  // namespace models
