// From the dot products of one query with its keys to attention weights, and back. Highway compiles
// it once for each SIMD target, hence the toggling guard.
#include <cmath>

#include "models/kernels/attention.hpp"

#if defined(TRAINHOST_MODELS_SCORES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINHOST_MODELS_SCORES_INL
#undef TRAINHOST_MODELS_SCORES_INL
#else
#define TRAINHOST_MODELS_SCORES_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {

// The keys that one query of one head sees.
struct SeenKeys {
  int64_t head;
  int64_t count;
  // The first key's index minus the query's.
  int64_t distance;
};

class Scorer {
 public:
  Scorer(const Heads& heads, const ScoreSpec& spec, ConstMatrix bias)
      : scale_(spec.scale ? static_cast<float>(*spec.scale)
                          : 1 / std::sqrt(static_cast<float>(heads.size))),
        soft_cap_(static_cast<float>(spec.soft_cap)),
        bias_(bias) {}

  // The factor that the softmax must apply to the result of `score`. Plain scores take no pass of
  // their own.
  float softmax_scale() const { return is_plain() ? scale_ : 1; }

  // Turns dot products into scores. Unless `slopes` is null, it gets what `score_backward` needs.
  HWY_INLINE void score(float* row, const SeenKeys& keys, float* slopes = nullptr) const {
    if (is_plain()) return;
    for_vectors(keys.count, [&](auto at) HWY_ATTR {
      Vector value = at.load(row) * all(scale_);
      Vector slope = all(scale_);
      if (soft_cap_ > 0) {
        const Vector squashed = hn::CallTanh(Floats(), value / all(soft_cap_));
        value = squashed * all(soft_cap_);
        slope *= hn::NegMulAdd(squashed, squashed, all(1));
      }
      at.store(value, row);
      if (slopes != nullptr) at.store(slope, slopes);
    });
    if (bias_.data == nullptr) return;
    const float* bias = bias_.row(keys.head);
    for (int64_t key = 0; key < keys.count; ++key) row[key] += bias[bias_column(keys, key)];
  }

  // Turns the gradient of the scores into that of the dot products, and adds to the gradient of
  // the head's bias unless that is null.
  HWY_INLINE void score_backward(float* gradient, const SeenKeys& keys, const float* slopes,
                                 double* bias_sums) const {
    if (is_plain()) return;
    for (int64_t key = 0; bias_sums != nullptr && key < keys.count; ++key) {
      bias_sums[bias_column(keys, key)] += gradient[key];
    }
    for_vectors(keys.count,
                [&](auto at) HWY_ATTR { at.store(at.load(gradient) * at.load(slopes), gradient); });
  }

 private:
  bool is_plain() const { return soft_cap_ == 0 && bias_.data == nullptr; }

  int64_t bias_column(const SeenKeys& keys, int64_t key) const {
    return std::clamp<int64_t>(bias_.columns / 2 + keys.distance + key, 0, bias_.columns - 1);
  }

  float scale_;
  float soft_cap_;
  ConstMatrix bias_;
};

HWY_INLINE void softmax(float* row, int64_t columns, float scale) {
  const Vector share = all(1 / exponentiate(row, columns, maximum_of(row, columns), scale));
  for_vectors(columns, [&](auto at) HWY_ATTR { at.store(at.load(row) * share, row); });
}

// Turns the gradient of a row's weights into that of its scores, and applies `mask_from` to the
// weights.
template <class MaskFrom>
HWY_INLINE void softmax_backward(float* weights, float* gradient, int64_t columns, float scale,
                                 const MaskFrom& mask_from) {
  const Vector mean = all(sum_over(columns, [&](auto at) HWY_ATTR {
    return at.load(weights) * mask_from(at.first) * at.load(gradient);
  }));
  for_vectors(columns, [&](auto at) HWY_ATTR {
    const Vector weight = at.load(weights);
    const Vector mask = mask_from(at.first);
    at.store(weight * hn::MulSub(at.load(gradient), mask, mean) * all(scale), gradient);
    at.store(weight * mask, weights);
  });
}

}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
