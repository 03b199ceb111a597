// What a graph may call: ATen's operators that only compute, and Python's arithmetic on sizes.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

namespace exported {

// For a target such as "torch.ops.aten.add.Tensor". It refuses all others by name.
c10::OperatorHandle allowed_operator(const std::string& target);

using Arithmetic = std::function<c10::IValue(std::span<const c10::IValue> operands)>;

// For a target such as "_operator.add". It is empty for any other.
Arithmetic arithmetic_named(const std::string& target);

}  // namespace exported
