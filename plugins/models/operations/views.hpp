// Tensors as the kernels take them.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include "models/kernels/weights.hpp"

namespace models {

// Returns a float32 tensor as it is, and a 16-bit one as a copy, which must outlive its views.
inline at::Tensor as_floats(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.scalar_type() == at::kFloat) return tensor;
  return tensor.detach().to(at::kFloat);
}

// An undefined tensor gives null, or an empty matrix.
inline float* floats_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  if (!tensor.is_contiguous()) throw std::logic_error("a kernel needs a contiguous tensor");
  return tensor.data_ptr<float>();
}

inline kernels::Matrix matrix_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {floats_of(tensor), tensor.size(0), tensor.size(1)};
}

// A matrix in float32 or bfloat16.
inline kernels::Weights weights_of(const at::Tensor& tensor) {
  if (tensor.scalar_type() != at::kBFloat16) return matrix_of(tensor);
  if (!tensor.is_contiguous()) throw std::logic_error("a kernel needs a contiguous tensor");
  return kernels::View<const kernels::Bfloat16>{
      static_cast<const kernels::Bfloat16*>(tensor.const_data_ptr()), tensor.size(0),
      tensor.size(1)};
}

inline at::Tensor new_floats(at::IntArrayRef shape) { return at::empty(shape, at::kFloat); }

// Checks that the indices are below `limit`, because the kernels do no bounds checks.
inline const int64_t* indices_of(const at::Tensor& tensor, int64_t limit) {
  if (!tensor.is_contiguous()) throw std::logic_error("a kernel needs contiguous indices");
  const auto* indices = tensor.const_data_ptr<int64_t>();
  if (std::any_of(indices, indices + tensor.numel(),
                  [&](int64_t index) { return index < 0 || index >= limit; })) {
    throw std::out_of_range("an index is outside a table of " + std::to_string(limit) + " rows");
  }
  return indices;
}

}  // namespace models
