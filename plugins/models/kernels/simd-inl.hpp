// What the kernels share. Highway compiles it once for each SIMD target, hence the toggling guard.
#include <numbers>

#include "models/kernels/dropout.hpp"

#if defined(TRAINHOST_MODELS_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINHOST_MODELS_SIMD_INL
#undef TRAINHOST_MODELS_SIMD_INL
#else
#define TRAINHOST_MODELS_SIMD_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kLanes = hn::MaxLanes(Floats());
// The width of a matmul's tile. Targets with 32 vector registers have room for a wider one.
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }
HWY_INLINE float sum_of(Vector lanes) { return hn::ReduceSum(Floats(), lanes); }

// Lane i of the result is the sum of the lanes of vectors[i]. Folding them together takes far fewer
// shuffles than summing each alone.
template <int Count = kLanes>
HWY_INLINE Vector sums_of(const Vector* vectors) {
  if constexpr (Count == 1) {
    return *vectors;
  } else {
    const Vector lower = sums_of<Count / 2>(vectors);
    const Vector upper = sums_of<Count / 2>(vectors + Count / 2);
    return hn::ConcatEven(Floats(), upper, lower) + hn::ConcatOdd(Floats(), upper, lower);
  }
}

// The columns of a row that one vector covers: all its lanes, or only the first `count`.
struct Whole {
  int64_t first;

  HWY_INLINE Vector load(const float* row) const { return hn::LoadU(Floats(), row + first); }
  HWY_INLINE void store(Vector lanes, float* row) const {
    hn::StoreU(lanes, Floats(), row + first);
  }
  HWY_INLINE Vector pad(Vector lanes, float /*filler*/) const { return lanes; }
};

struct Partial {
  int64_t first;
  size_t count;

  HWY_INLINE Vector load(const float* row) const { return hn::LoadN(Floats(), row + first, count); }
  HWY_INLINE void store(Vector lanes, float* row) const {
    hn::StoreN(lanes, Floats(), row + first, count);
  }
  HWY_INLINE Vector pad(Vector lanes, float filler) const {
    return hn::IfThenElse(hn::FirstN(Floats(), count), lanes, all(filler));
  }
};

// Calls `body` with a Whole or a Partial for each vector of a row.
template <class Body>
HWY_INLINE HWY_FLATTEN void for_vectors(int64_t columns, const Body& body) {
  int64_t first = 0;
  for (; first + kLanes <= columns; first += kLanes) body(Whole{first});
  if (first < columns) body(Partial{first, static_cast<size_t>(columns - first)});
}

// The sum over a row of what `term` gives for each vector.
template <class Term>
HWY_INLINE float sum_over(int64_t columns, const Term& term) {
  Vector total = all(0);
  for_vectors(columns, [&](auto at) HWY_ATTR { total += at.pad(term(at), 0); });
  return sum_of(total);
}

HWY_INLINE float maximum_of(const float* row, int64_t columns) {
  constexpr float kLowest = -hwy::HighestValue<float>();
  Vector most = all(kLowest);
  for_vectors(columns,
              [&](auto at) HWY_ATTR { most = hn::Max(most, at.pad(at.load(row), kLowest)); });
  return hn::ReduceMax(Floats(), most);
}

// row += scale * addend
HWY_INLINE void add_scaled(float* row, const float* addend, float scale, int64_t columns) {
  for_vectors(columns, [&](auto at) HWY_ATTR {
    at.store(hn::MulAdd(at.load(addend), all(scale), at.load(row)), row);
  });
}

// exp(x) for x <= 0, which takes half the instructions of a general exp. Tiny results become 0,
// since denormals would slow the matmuls that follow. NaN stays NaN, so that the host sees a run
// diverge.
HWY_INLINE Vector exp_nonpositive(Vector x) {
  // exp(x) = 2^whole * 2^fraction. Adding this rounds to a whole number, and leaves that number's
  // biased exponent in the low bits.
  const Vector rounder = all(0x1.8p23F + 127);
  const Vector log2e = all(std::numbers::log2e_v<float>);
  const Vector rounded = hn::MulAdd(x, log2e, rounder);
  const Vector fraction = hn::MulSub(x, log2e, rounded - rounder);
  const auto whole = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded));
  // The minimax polynomial for 2^fraction on [-0.5, 0.5]: its relative error is below 1e-7.
  Vector power = hn::MulAdd(fraction, all(1.3264736e-3F), all(9.67151585e-3F));
  power = hn::MulAdd(fraction, power, all(5.55073375e-2F));
  power = hn::MulAdd(fraction, power, all(0.24022242F));
  power = hn::MulAdd(fraction, power, all(0.693146978F));  // NOLINT(modernize-use-std-numbers)
  power = hn::MulAdd(fraction, power, all(1));
  return hn::IfThenZeroElse(hn::Lt(x, all(-60)), power * hn::BitCast(Floats(), whole));
}

// Replaces a row by exp(scale * (row - maximum)), and returns its sum.
HWY_INLINE float exponentiate(float* row, int64_t columns, float maximum, float scale) {
  return sum_over(columns, [&](auto at) HWY_ATTR {
    const Vector power = exp_nonpositive(at.pad((at.load(row) - all(maximum)) * all(scale), 0));
    at.store(power, row);
    return power;
  });
}

// One token's dropout: 0 for a dropped channel, and the scale for a kept one.
class DropoutMask {
 public:
  DropoutMask(const Dropout& dropout, int64_t token, int64_t first_channel = 0)
      : seed_(dropout.seeds[token] + static_cast<uint32_t>(first_channel) * Dropout::kChannelStep),
        threshold_(dropout.threshold()),
        scale_(dropout.scale()) {}

  HWY_INLINE Vector from(int64_t channel) const {
    const hn::RebindToUnsigned<Floats> words;
    auto bits = hn::Iota(words, 0) * hn::Set(words, Dropout::kChannelStep) +
                hn::Set(words, seed_ + static_cast<uint32_t>(channel) * Dropout::kChannelStep);
    bits = (bits ^ hn::ShiftRight<Dropout::kShifts[0]>(bits)) *
           hn::Set(words, Dropout::kMultipliers[0]);
    bits = (bits ^ hn::ShiftRight<Dropout::kShifts[1]>(bits)) *
           hn::Set(words, Dropout::kMultipliers[1]);
    bits = bits ^ hn::ShiftRight<Dropout::kShifts[2]>(bits);
    const auto dropped = hn::RebindMask(Floats(), hn::Lt(bits, hn::Set(words, threshold_)));
    return hn::IfThenZeroElse(dropped, all(scale_));
  }

 private:
  uint32_t seed_;
  uint32_t threshold_;
  float scale_;
};

}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
