#include "models/kernels/activation.hpp"

#include <numbers>

#include "models/kernels/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/activation.cpp"
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

constexpr float kSqrt2 = std::numbers::sqrt2_v<float>;
constexpr float kNormalPeak = std::numbers::inv_sqrtpi_v<float> / kSqrt2;

// Each activation is x times a gate.
struct Gate {
  Vector value;
  Vector slope;
};

// The normal distribution, by formula 7.1.26 of Abramowitz and Stegun: within 1.5e-7.
struct Gelu {
  HWY_INLINE static Gate gate(Vector x) {
    const Vector bell = exp_nonpositive(x * x * all(-0.5F));
    const Vector t = all(1) / hn::MulAdd(hn::Abs(x), all(0.3275911F / kSqrt2), all(1));
    Vector series = hn::MulAdd(t, all(1.061405429F / 2), all(-1.453152027F / 2));
    series = hn::MulAdd(t, series, all(1.421413741F / 2));
    series = hn::MulAdd(t, series, all(-0.284496736F / 2));
    series = hn::MulAdd(t, series, all(0.254829592F / 2));
    const Vector tail = t * series * bell;
    return {hn::IfNegativeThenElse(x, tail, all(1) - tail), bell * all(kNormalPeak)};
  }
};

struct Silu {
  HWY_INLINE static Gate gate(Vector x) {
    const Vector small = exp_nonpositive(hn::Neg(hn::Abs(x)));
    const Vector upper = all(1) / (all(1) + small);
    return {hn::IfNegativeThenElse(x, small * upper, upper), small * upper * upper};
  }
};

// (1 + tanh(u)) / 2 is the logistic function of 2u.
struct GeluTanh {
  HWY_INLINE static Gate gate(Vector x) {
    const Vector linear = all(4 * kNormalPeak);
    const Vector cubic = x * x * all(4 * kNormalPeak * 0.044715F);
    const Gate logistic = Silu::gate(x * (linear + cubic));
    return {logistic.value, logistic.slope * hn::MulAdd(cubic, all(3), linear)};
  }
};

struct Relu {
  HWY_INLINE static Gate gate(Vector x) {
    return {hn::IfThenElseZero(hn::Gt(x, all(0)), all(1)), all(0)};
  }
};

struct SquaredRelu {
  HWY_INLINE static Gate gate(Vector x) { return {hn::ZeroIfNegative(x), Relu::gate(x).value}; }
};

// The activation of the first half of the input, multiplied by the second half.
struct Gated {};
struct Swiglu : Silu, Gated {};
struct Geglu : GeluTanh, Gated {};

template <class Visit>
void with_gate(Activation activation, const Visit& visit) {
  switch (activation) {
    case Activation::kGelu:
      return visit(Gelu{});
    case Activation::kGeluTanh:
      return visit(GeluTanh{});
    case Activation::kRelu:
      return visit(Relu{});
    case Activation::kSquaredRelu:
      return visit(SquaredRelu{});
    case Activation::kSilu:
      return visit(Silu{});
    case Activation::kSwiglu:
      return visit(Swiglu{});
    case Activation::kGeglu:
      return visit(Geglu{});
  }
}

void activate(ConstMatrix input, Activation activation, Matrix output) {
  const int64_t width = output.columns;
  with_gate(activation, [&]<class Function>(Function /*function*/) {
    parallel_rows(input.rows, input.columns, [&](int64_t row) HWY_ATTR {
      const float* from = input.row(row);
      float* to = output.row(row);
      for_vectors(width, [&](auto at) HWY_ATTR {
        const Vector x = at.load(from);
        Vector y = x * Function::gate(x).value;
        if constexpr (std::is_base_of_v<Gated, Function>) y *= at.load(from + width);
        at.store(y, to);
      });
    });
  });
}

void activate_backward(ConstMatrix input, Activation activation, ConstMatrix output_gradient,
                       Matrix input_gradient) {
  const int64_t width = output_gradient.columns;
  with_gate(activation, [&]<class Function>(Function /*function*/) {
    parallel_rows(input.rows, input.columns, [&](int64_t row) HWY_ATTR {
      const float* from = input.row(row);
      const float* grad_output = output_gradient.row(row);
      float* grad_input = input_gradient.row(row);
      for_vectors(width, [&](auto at) HWY_ATTR {
        const Vector x = at.load(from);
        const Gate gate = Function::gate(x);
        Vector slope = at.load(grad_output);
        if constexpr (std::is_base_of_v<Gated, Function>) {
          at.store(slope * x * gate.value, grad_input + width);
          slope *= at.load(from + width);
        }
        at.store(slope * hn::MulAdd(x, gate.slope, gate.value), grad_input);
      });
    });
  });
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void activate(ConstMatrix input, Activation activation, Matrix output) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(activate)(input, activation, output);
}

void activate_backward(ConstMatrix input, Activation activation, ConstMatrix output_gradient,
                       Matrix input_gradient) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(activate_backward)
  (input, activation, output_gradient, input_gradient);
}

}  // namespace models::kernels
#endif
