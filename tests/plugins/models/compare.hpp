// Runs an operation through the kernels, on every SIMD target of this machine, and through plain
// ATen in double precision. The values and all gradients must agree, and must be bit-equal with
// any number of threads.
#pragma once

#include <hwy/highway.h>
#include <hwy/targets.h>

#include "draw.hpp"
#include "thread_count.hpp"

namespace models {

template <class Body>
void for_each_target(const Body& body) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
    hwy::SetSupportedTargetsForTest(0);
  }
}

template <class Body>
void for_thread_counts(const Body& body) {
  for (const int threads : {1, 3, 8}) {
    CAPTURE(threads);
    const ThreadCount team(threads);
    body();
  }
}

inline void check_close(const at::Tensor& actual, const at::Tensor& expected) {
  REQUIRE(actual.sizes().vec() == expected.sizes().vec());
  if (expected.numel() == 0) return;
  const double scale = std::max(1.0, expected.abs().max().item<double>());
  CHECK(actual.sub(expected).abs().max().item<double>() < 2e-5 * scale);
}

using Computation = std::function<at::Tensor(const Operations&, const Tensors& inputs)>;

// The result, then each input's gradient. A scalar result gets the gradient 1, as a loss does.
inline Tensors run(const Operations& operations, at::ScalarType dtype, Tensors inputs,
                   const Computation& compute) {
  for (at::Tensor& input : inputs) {
    if (input.defined()) input = input.to(dtype).clone().requires_grad_();
  }
  Tensors results{compute(operations, inputs)};
  if (!results[0].requires_grad()) return results;
  results[0].backward(results[0].dim() == 0 ? at::Tensor()
                                            : Draw(0).normal(results[0].sizes()).to(dtype));
  for (const at::Tensor& input : inputs) {
    if (input.defined()) results.push_back(input.grad());
  }
  return results;
}

inline void compare(const Tensors& inputs, const Computation& compute) {
  const Tensors expected = run(plain_operations(), at::kDouble, inputs, compute);
  for_each_target([&] {
    const Tensors actual = run(fused_operations(), at::kFloat, inputs, compute);
    REQUIRE(actual.size() == expected.size());
    for (size_t result = 0; result < actual.size(); ++result) {
      CAPTURE(result, expected[result].sizes().vec());
      check_close(actual[result], expected[result]);
    }
    for_thread_counts([&] {
      const Tensors again = run(fused_operations(), at::kFloat, inputs, compute);
      CHECK(std::ranges::equal(again, actual, &at::Tensor::equal));
    });
  });
}

}  // namespace models
