#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_map>

#include "models/kernels/matmul.hpp"

namespace models {

// Copies of a model's matrices in the layout that decoding reads. Each is made on its first use.
class PackedWeights {
 public:
  PackedWeights(const std::vector<at::Tensor>& parameters, bool in_int8);

  // Null for a tensor that is neither a parameter nor derived, since its values may change.
  const kernels::PackedMatrix* find(const at::Tensor& weight, kernels::Precision precision);

  // As Operations::derived_weight.
  at::Tensor derived(const void* key, const std::function<at::Tensor()>& compute);

 private:
  bool in_int8_;
  std::unordered_map<const c10::TensorImpl*, std::unique_ptr<kernels::PackedMatrix>> packed_;
  std::unordered_map<const void*, at::Tensor> derived_;
  // The copies are tensors, so that they reuse the memory that training has freed.
  std::vector<at::Tensor> memory_;
};

}  // namespace models
