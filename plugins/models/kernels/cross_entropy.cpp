#include "models/kernels/cross_entropy.hpp"

#include <cmath>

#include "models/kernels/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

void cross_entropy(Matrix logits, const int64_t* labels, float smoothing, const float* weights,
                   float* losses) {
  const int64_t classes = logits.columns;
  const float spread = smoothing / static_cast<float>(classes);
  parallel_rows(logits.rows, classes, [&](int64_t index) HWY_ATTR {
    float* row = logits.row(index);
    const float maximum = maximum_of(row, classes);
    float expected = (1 - smoothing) * (row[labels[index]] - maximum);
    if (smoothing > 0) {
      expected +=
          spread * sum_over(classes, [&](auto at) HWY_ATTR { return at.load(row) - all(maximum); });
    }
    const float total = exponentiate(row, classes, maximum, 1);
    losses[index] = std::log(total) - expected;
    if (weights == nullptr) return;

    const float weight = weights[index];
    const Vector scale = all(weight / total);
    const Vector shift = all(weight * spread);
    for_vectors(classes,
                [&](auto at) HWY_ATTR { at.store(hn::MulSub(at.load(row), scale, shift), row); });
    row[labels[index]] -= weight * (1 - smoothing);
  });
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void cross_entropy(Matrix logits, const int64_t* labels, float smoothing, const float* weights,
                   float* losses) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(cross_entropy)(logits, labels, smoothing, weights, losses);
}

}  // namespace models::kernels
#endif
