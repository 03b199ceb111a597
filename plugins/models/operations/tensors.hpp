// Helpers for the operations in ATen, on any device. None of them synchronises with the device.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include "models/kernels/dropout.hpp"

namespace models {

// The dtype for sums, norms and softmax: at least float32.
inline at::ScalarType accumulation_type(const at::Tensor& tensor) {
  return c10::promoteTypes(tensor.scalar_type(), at::kFloat);
}

inline at::Tensor upcast(const at::Tensor& tensor) { return tensor.to(accumulation_type(tensor)); }

// In float64, and then rounded to the dtype of `values`.
inline at::Tensor weighted_sum(const at::Tensor& values, const at::Tensor& weights) {
  return values.mul(weights).sum().to(values.scalar_type());
}

// Replaces each x by cap * tanh(x / cap), and returns that function's slopes. It records no graph.
inline at::Tensor apply_soft_cap(const at::Tensor& values, double cap) {
  at::Tensor slopes = values.div_(cap).tanh_().square().neg_().add_(1);
  values.mul_(cap);
  return slopes;
}

// Copies integers to a device as int64, through pinned memory so that the copy is asynchronous.
template <class Integers>
at::Tensor upload(const Integers& values, at::Device device) {
  const at::Tensor staged =
      at::empty({std::ssize(values)}, at::dtype(at::kLong).pinned_memory(!device.is_cpu()));
  std::ranges::copy(values, staged.data_ptr<int64_t>());
  return staged.to(device, at::kLong, /*non_blocking=*/true);
}

// Whether dropout keeps each element. The seeds and the channels are broadcast together.
inline at::Tensor keep_mask(const Dropout& dropout, const at::Tensor& seeds,
                            const at::Tensor& channels) {
  // The hash has 32 bits, and is computed in the low half of int64 elements. A signed factor
  // gives the same low half, and cannot overflow.
  constexpr int64_t kLowHalf = 0xffffffff;
  const at::Tensor bits =
      seeds.add(channels, static_cast<int32_t>(Dropout::kChannelStep)).bitwise_and_(kLowHalf);
  for (size_t step = 0; step < std::size(Dropout::kShifts); ++step) {
    if (step > 0) {
      bits.mul_(static_cast<int32_t>(Dropout::kMultipliers[step - 1])).bitwise_and_(kLowHalf);
    }
    bits.bitwise_xor_(bits.bitwise_right_shift(Dropout::kShifts[step]));
  }
  return bits.ge(int64_t{dropout.threshold()});
}

}  // namespace models
