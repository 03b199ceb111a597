// Runs an operation through the GPU's kernels in each dtype, and through its plain form on the CPU
// in double precision. The values and all gradients must agree. The GPU is a real one in a build
// with CUDA, and otherwise the simulated one.
#pragma once

#include <ATen/Context.h>
#include <ATen/ops/empty.h>

#include "gpu_kernels/operators.hpp"
#include "models/operations/gpu/operations.hpp"
#include "tests/plugins/models/draw.hpp"

namespace models {

inline at::Device test_device() {
  const at::Device device(at::DeviceType::TEST_DEVICE);
  if (device.is_cuda() && !at::hasCUDA()) SKIP("there is no GPU");
  gpu::register_operators(c10::DispatchKey::TEST_DEVICE);
  return device;
}

// The head takes chunks of 128 rows.
inline const GpuOperations& gpu_operations() {
  using enum GpuKernel;
  static GpuOperations operations(
      {kWideProduct, kDropout, kNorm, kActivation, kRotary, kJoin, kPackedAttention,
       kCudnnAttention, kPagedAttention, kCrossEntropy},
      /*most_logits=*/1);
  if (test_device().is_cpu()) operations.stop_using(kWideProduct);
  return operations;
}

// Puts an example's tensors on a device. Each run of the example draws the same values.
class Operands {
 public:
  Operands(Draw draw, at::Device device, at::ScalarType rounded_to, bool is_exact)
      : draw_(std::move(draw)), device_(device), rounded_to_(rounded_to), is_exact_(is_exact) {}

  // These two get gradients. A hidden state is float32, and a weight has the dtype under test.
  at::Tensor hidden(at::IntArrayRef shape, double mean = 0) {
    return leaf(draw_.normal(shape).add(mean));
  }
  at::Tensor weight(at::IntArrayRef shape, double deviation = 1) {
    return leaf(draw_.normal(shape).mul(deviation).to(rounded_to_));
  }
  at::Tensor weight_or_none(at::IntArrayRef shape) {
    return draw_.coin() ? weight(shape) : at::Tensor();
  }

  at::Tensor placed(const at::Tensor& constant) const {
    return constant.defined() ? constant.to(device_) : constant;
  }

  std::shared_ptr<PackedAttentionMask> mask(const std::vector<int64_t>& lengths,
                                            bool causal) const {
    auto mask = std::make_shared<PackedAttentionMask>();
    mask->causal = causal;
    const at::Tensor offsets = at::empty({std::ssize(lengths) + 1}, at::kInt).zero_();
    for (int64_t tokens = 0; const int64_t length : lengths) {
      mask->groups.push_back({{tokens, length}, {{tokens, length}}});
      tokens += length;
      offsets[std::ssize(mask->groups)] = tokens;
    }
    mask->query_offsets = mask->key_offsets = placed(offsets);
    return mask;
  }

  // The result, then each gradient, as doubles on the CPU. A scalar gets the gradient 1.
  Tensors results(const at::Tensor& result) {
    Tensors all{result.detach()};
    if (result.requires_grad()) {
      const at::Tensor incoming = draw_.normal(result.sizes()).to(rounded_to_);
      result.backward(result.dim() == 0 ? at::Tensor() : placed(incoming).type_as(result));
      for (const at::Tensor& input : leaves_) all.push_back(input.grad());
    }
    for (at::Tensor& each : all) each = each.to(at::kCPU, at::kDouble);
    return all;
  }

 private:
  at::Tensor leaf(const at::Tensor& values) {
    return leaves_.emplace_back(
        placed(is_exact_ ? values.to(at::kDouble) : values).requires_grad_());
  }

  Draw draw_;
  at::Device device_;
  at::ScalarType rounded_to_;
  bool is_exact_;
  Tensors leaves_;
};

// Relative to the largest element. In 16 bits it allows for a few roundings.
inline double tolerance_of(at::ScalarType dtype) {
  if (dtype == at::kFloat) return 2e-5;
  return dtype == at::kHalf ? 0x1p-8 : 0x1p-5;
}

inline void check_close(const at::Tensor& actual, const at::Tensor& expected, double tolerance) {
  REQUIRE(actual.sizes().vec() == expected.sizes().vec());
  if (expected.numel() == 0) return;
  const double scale = std::max(1.0, expected.abs().max().item<double>());
  CHECK(actual.sub(expected).abs().max().item<double>() < tolerance * scale);
}

inline void compare(Draw& draw,
                    const std::function<at::Tensor(const Operations&, Operands&)>& compute) {
  const uint64_t seed = draw.between(1, 1000);
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16, at::kHalf}) {
    CAPTURE(dtype);
    Operands exact(Draw(seed), at::kCPU, dtype, true);
    Operands on_gpu(Draw(seed), test_device(), dtype, false);
    const Tensors expected = exact.results(compute(plain_operations(), exact));
    const Tensors actual = on_gpu.results(compute(gpu_operations(), on_gpu));
    REQUIRE(actual.size() == expected.size());
    for (size_t result = 0; result < actual.size(); ++result) {
      CAPTURE(result, expected[result].sizes().vec());
      check_close(actual[result], expected[result], tolerance_of(dtype));
    }
  }
}

}  // namespace models
