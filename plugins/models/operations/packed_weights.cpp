#include "models/operations/packed_weights.hpp"

#include "models/kernels/streamed.hpp"
#include "models/operations/views.hpp"

namespace models {

PackedWeights::PackedWeights(const std::vector<at::Tensor>& parameters, bool in_int8)
    : in_int8_(in_int8) {
  for (const at::Tensor& parameter : parameters)
    packed_.try_emplace(parameter.unsafeGetTensorImpl());
}

const kernels::PackedMatrix* PackedWeights::find(const at::Tensor& weight,
                                                 kernels::Precision precision) {
  const auto found = packed_.find(weight.unsafeGetTensorImpl());
  if (found == packed_.end()) return nullptr;
  if (found->second) return found->second.get();
  const auto allocate = [&](int64_t floats) {
    return floats_of(memory_.emplace_back(new_floats({floats})));
  };
  const kernels::Weights right = weights_of(weight).transposed();
  found->second = in_int8_ ? kernels::pack_for_streaming(right, kernels::Storage::kInt8, allocate)
                           : kernels::pack(right, precision, allocate);
  return found->second.get();
}

at::Tensor PackedWeights::derived(const void* key, const std::function<at::Tensor()>& compute) {
  at::Tensor& weight = derived_[key];
  if (!weight.defined()) {
    weight = compute();
    packed_.try_emplace(weight.unsafeGetTensorImpl());
  }
  return weight;
}

}  // namespace models
