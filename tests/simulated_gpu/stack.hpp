// The arguments and results of a boxed operator call.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <string_view>
#include <vector>

namespace simulated_gpu {

using torch::jit::Stack;

// Replaces the arguments, which are all of `stack`, by the results. All tensors are on the CPU.
using Kernel = void (*)(const c10::OperatorHandle& op, Stack& stack);

// Without the namespace and the overload: "add" for aten::add.Tensor.
inline std::string_view name_of(const c10::OperatorHandle& op) {
  const std::string_view name = op.operator_name().name;
  return name.substr(name.rfind(':') + 1);
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

// The defined tensors in a value, which may be a list.
inline std::vector<at::Tensor> tensors_in(const c10::IValue& value) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& item : value.isList() ? value.toListRef() : c10::ArrayRef(value)) {
    if (item.isTensor() && item.toTensor().defined()) tensors.push_back(item.toTensor());
  }
  return tensors;
}

inline std::vector<at::Tensor> tensors_in(const Stack& stack) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : stack) {
    for (at::Tensor& tensor : tensors_in(value)) tensors.push_back(std::move(tensor));
  }
  return tensors;
}

// Replaces each defined tensor in a value by `change(tensor)`.
template <class Change>
void replace_tensors(c10::IValue& value, const Change& change) {
  if (value.isTensor() && value.toTensor().defined()) value = change(value.toTensor());
  if (!value.isList()) return;
  // The caller shares the list, and must not see the change.
  const c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) {
    c10::IValue item = list.get(i);
    replace_tensors(item, change);
    list.set(i, std::move(item));
  }
  value = list;
}

}  // namespace simulated_gpu
