// Calls the kernels of gpu_kernels/, which the host has registered as operators.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>

namespace models {

// An undefined tensor leaves out an optional operand.
template <class... Arguments>
void launch_kernel(const std::string& name, const Arguments&... arguments) {
  torch::jit::Stack stack{c10::IValue(arguments)...};
  for (c10::IValue& value : stack) {
    if (value.isTensor() && !value.toTensor().defined()) value = c10::IValue();
  }
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(("trainhost::" + name).c_str(), "")
      .callBoxed(stack);
}

}  // namespace models
