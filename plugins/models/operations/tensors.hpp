// What the operations in ATen share, on any device. None of it waits for the device.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include "models/kernels/dropout.hpp"

namespace models {

// The dtype for sums, norms and softmax: float32 at the least.
inline at::ScalarType wide_type(const at::Tensor& tensor) {
  return c10::promoteTypes(tensor.scalar_type(), at::kFloat);
}

inline at::Tensor widened(const at::Tensor& tensor) { return tensor.to(wide_type(tensor)); }

// Integers as int64 on a device. Only a copy from pinned memory lets the CPU run ahead.
template <class Integers>
at::Tensor upload(const Integers& values, at::Device device) {
  const at::Tensor staged =
      at::empty({std::ssize(values)}, at::dtype(at::kLong).pinned_memory(!device.is_cpu()));
  std::ranges::copy(values, staged.data_ptr<int64_t>());
  return staged.to(device, at::kLong, /*non_blocking=*/true);
}

// Whether each element survives dropout. The seeds and the channels are broadcast together.
inline at::Tensor survivors(const Dropout& dropout, const at::Tensor& seeds,
                            const at::Tensor& channels) {
  // The hash has 32 bits, and is worked out in the low half of int64 elements. A signed factor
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
