// Runs an operation through the kernels, on every SIMD target of this machine, and through plain
// ATen in double precision. The values and all gradients must agree, and must be bit-equal with
// any number of threads.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <hwy/highway.h>
#include <hwy/targets.h>

#include <trainhost/random.hpp>

#include "models/operations/operations.hpp"
#include "thread_count.hpp"

namespace models {

using Tensors = std::vector<at::Tensor>;

// Seeded inputs.
class Draw {
 public:
  explicit Draw(uint64_t seed) : random_(seed), generator_(at::detail::createCPUGenerator(seed)) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_.below(high - low + 1));
  }
  bool coin() { return random_.chance(0.5); }

  // 1, something small, or anything up to `most`.
  int64_t size(int64_t most) {
    const int64_t kind = between(0, 5);
    if (kind == 0) return 1;
    return between(2, kind < 3 ? std::min<int64_t>(most, 20) : most);
  }

  at::Tensor normal(at::IntArrayRef shape) { return at::randn(shape, generator_); }
  at::Tensor normal_or_none(at::IntArrayRef shape) { return coin() ? normal(shape) : at::Tensor(); }
  at::Tensor indices(int64_t count, int64_t limit) {
    return at::randint(limit, {count}, generator_);
  }

  Dropout dropout(int64_t tokens, double rate) {
    Dropout made{.rate = rate, .seeds = std::vector<uint32_t>(tokens)};
    for (uint32_t& seed : made.seeds) seed = static_cast<uint32_t>(random_.bits());
    return made;
  }
  Dropout dropout_or_none(int64_t tokens) { return coin() ? dropout(tokens, 0.3) : Dropout(); }

 private:
  th::Random random_;
  at::Generator generator_;
};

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
