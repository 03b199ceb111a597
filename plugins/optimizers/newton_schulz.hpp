// The Newton-Schulz iteration of Muon, with torch.optim's coefficients. A step is X <- P X, where
// P = a I + b G + c G G and G is the Gram matrix X X'.
#pragma once

#include <trainhost/tensor.hpp>

namespace optimizers {

inline th::Tensor newton_schulz_factor(const th::Tensor& gram) {
  th::Tensor factor =
      gram.call("baddbmm", gram, gram, th::keyword("beta", -4.7750), th::keyword("alpha", 2.0315));
  factor.call("diagonal", 0, 1, 2).call("add_.Scalar", 3.4445);
  return factor;
}

// The next Gram matrix is P G P, so several steps can work on the small square matrices alone, and
// multiply X once.
inline th::Tensor newton_schulz_steps(const th::Tensor& x, int32_t steps) {
  th::Tensor gram = x.call("bmm", x.call("transpose.int", 1, 2));
  th::Tensor factor = newton_schulz_factor(gram);
  th::Tensor product = factor;
  for (int32_t step = 1; step < steps; ++step) {
    gram = factor.call("bmm", gram).call("bmm", factor);
    factor = newton_schulz_factor(gram);
    product = factor.call("bmm", product);
  }
  return product.call("bmm", x);
}

// Brings every singular value near 1. `matrices` is [count, rows, columns], with no more rows than
// columns, and is overwritten.
inline th::Tensor orthogonalize(const th::Tensor& matrices, int32_t steps) {
  const th::Tensor norms = matrices.call("linalg_vector_norm", 2, th::Shape{1, 2}, true);
  th::Tensor x = matrices.call("div_.Tensor", norms.call("clamp_min", 1e-7));
  // Each step multiplies the Gram matrix's rounding errors by up to 12, so it is made anew from X
  // after three. The shorter run comes first, while there are still tiny singular values. For a
  // nearly square X, making it anew is also the cheaper way.
  const th::Shape shape = x.shape();
  const int32_t run = 2 * shape[2] > 3 * shape[1] ? 3 : 1;
  for (int32_t left = steps; left > 0;) {
    const int32_t count = (left - 1) % run + 1;
    x = newton_schulz_steps(x, count);
    left -= count;
  }
  return x;
}

}  // namespace optimizers
