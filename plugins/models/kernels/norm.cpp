#include "models/kernels/norm.hpp"

#include <cmath>

#include "models/kernels/parallel.hpp"
#include "models/kernels/rows.hpp"
#include "models/kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/norm.cpp"
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

// A row with mean 0, if it is centred, and mean square 1.
class Standardized {
 public:
  HWY_INLINE Standardized(const float* row, int64_t columns, const Normalization& normalization)
      : row_(row) {
    const float share = 1 / static_cast<float>(columns);
    if (normalization.centred) {
      mean_ = share * sum_over(columns, [&](auto at) HWY_ATTR { return at.load(row); });
    }
    const float variance = share * sum_over(columns, [&](auto at) HWY_ATTR {
                             const Vector deviation = at.load(row) - all(mean_);
                             return deviation * deviation;
                           });
    scale_ = 1 / std::sqrt(variance + static_cast<float>(normalization.epsilon));
  }

  HWY_INLINE Vector load(auto at) const { return (at.load(row_) - all(mean_)) * all(scale_); }
  float scale() const { return scale_; }

 private:
  const float* row_;
  float mean_ = 0;
  float scale_;
};

void normalize(ConstMatrix input, const Normalization& normalization, const float* gain,
               const float* bias, Matrix output) {
  parallel_rows(input.rows, input.columns, [&](int64_t row) HWY_ATTR {
    const Standardized standard(input.row(row), input.columns, normalization);
    float* result = output.row(row);
    for_vectors(input.columns, [&](auto at) HWY_ATTR {
      const Vector shift = bias != nullptr ? at.load(bias) : all(0);
      at.store(hn::MulAdd(standard.load(at), at.load(gain), shift), result);
    });
  });
}

HWY_INLINE void normalize_row_backward(const float* input, int64_t columns,
                                       const Normalization& normalization, const float* gain,
                                       const float* grad_output, float* grad_input, float* gain_sum,
                                       float* bias_sum) {
  const Standardized standard(input, columns, normalization);
  Vector total = all(0);
  Vector along = all(0);
  for_vectors(columns, [&](auto at) HWY_ATTR {
    const Vector slope = at.load(grad_output);
    const Vector gain_slope = slope * standard.load(at);
    total = hn::MulAdd(slope, at.load(gain), total);
    along = hn::MulAdd(gain_slope, at.load(gain), along);
    at.store(at.load(gain_sum) + gain_slope, gain_sum);
    at.store(at.load(bias_sum) + slope, bias_sum);
  });
  const float share = 1 / static_cast<float>(columns);
  total = all(normalization.centred ? sum_of(total) * share : 0);
  along = all(sum_of(along) * share);
  for_vectors(columns, [&](auto at) HWY_ATTR {
    const Vector slope = hn::MulSub(at.load(grad_output), at.load(gain), total);
    at.store(hn::NegMulAdd(standard.load(at), along, slope) * all(standard.scale()), grad_input);
  });
}

void normalize_backward(ConstMatrix input, const Normalization& normalization, const float* gain,
                        ConstMatrix output_gradient, Matrix input_gradient, float* gain_gradient,
                        float* bias_gradient) {
  constexpr int64_t kRowsInChunk = 32;
  const int64_t width = input.columns;
  thread_local Scratch memory;
  const Matrix sums = memory.matrix(divide_up(input.rows, kRowsInChunk), 2 * width);
  parallel_rows(sums.rows, kRowsInChunk * width, [&](int64_t chunk) HWY_ATTR {
    std::fill_n(sums.row(chunk), sums.columns, 0.0F);
    const int64_t end = std::min(input.rows, (chunk + 1) * kRowsInChunk);
    for (int64_t row = chunk * kRowsInChunk; row < end; ++row) {
      normalize_row_backward(input.row(row), width, normalization, gain, output_gradient.row(row),
                             input_gradient.row(row), sums.row(chunk), sums.row(chunk) + width);
    }
  });
  add_column_sums(sums.column_range(0, width), gain_gradient);
  add_column_sums(sums.column_range(width, width), bias_gradient);
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void normalize(ConstMatrix input, const Normalization& normalization, const float* gain,
               const float* bias, Matrix output) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(normalize)(input, normalization, gain, bias, output);
}

void normalize_backward(ConstMatrix input, const Normalization& normalization, const float* gain,
                        ConstMatrix output_gradient, Matrix input_gradient, float* gain_gradient,
                        float* bias_gradient) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(normalize_backward)
  (input, normalization, gain, output_gradient, input_gradient, gain_gradient, bias_gradient);
}

}  // namespace models::kernels
#endif
