#include "models/components/parameters.hpp"

#include <trainhost/native.hpp>

namespace models {

TensorSlot ParameterStore::add_parameter(const th_parameter_sink& sink,
                                         const th::Parameter& parameter) {
  th::add_parameter(sink, parameter);
  parameters_.push_back({parameter, {}});
  return parameters_.back().slot;
}

TensorSlot ParameterStore::add_constant(const std::string& key,
                                        std::function<at::Tensor()> compute) {
  return constants_.try_emplace(key, Constant{std::move(compute), {}}).first->second.slot;
}

void ParameterStore::bind(const std::vector<th::Tensor>& tensors) {
  has_one_dtype_ =
      std::ranges::adjacent_find(tensors, std::not_equal_to(), &th::Tensor::dtype) == tensors.end();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    *parameters_[i].slot.tensor_ = th::unwrap(tensors.at(i));
  }
  const at::Device device = parameters_.front().slot->device();
  for (auto& [key, constant] : constants_) {
    at::Tensor& tensor = *constant.slot.tensor_;
    tensor = (tensor.defined() ? tensor : constant.compute()).to(device);
  }
}

}  // namespace models
