// Calls ATen's operators by name. A boxed call records autograd as a direct one does.
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "host/support/error.hpp"
#include "host/tensor/services.hpp"

namespace trainhost {
namespace {

c10::OperatorHandle find_operator(const std::string& name) {
  const size_t dot = name.find('.');
  // The GPU's kernels are named trainhost::NAME.
  const std::string base = (name.starts_with("trainhost::") ? "" : "aten::") + name.substr(0, dot);
  auto& dispatcher = c10::Dispatcher::singleton();
  const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
  if (const auto found = dispatcher.findSchema({base, overload})) return *found;

  std::vector<std::string> overloads;
  for (const c10::OperatorName& each : dispatcher.getAllOpNames()) {
    if (each.name == base) overloads.push_back(c10::toString(each).substr(6));
  }
  std::ranges::sort(overloads);
  if (overloads.empty()) fail("ATen has no operator '{}'", name);
  fail("ATen has no operator '{}', but it has: {}", name, fmt::join(overloads, ", "));
}

// `wanted` settles what C cannot say: whether 1 is a double, or "cpu" a device.
c10::IValue boxed(const th_argument& argument, c10::TypePtr wanted) {
  if (const auto optional = wanted->cast<c10::OptionalType>()) wanted = optional->getElementType();
  switch (argument.type) {
    case TH_ARGUMENT_NONE:
      return {};
    case TH_ARGUMENT_TENSOR:
      return th::unwrap(argument.tensor);
    case TH_ARGUMENT_BOOL:
    case TH_ARGUMENT_INT:
      if (wanted->kind() == c10::TypeKind::FloatType) return static_cast<double>(argument.integer);
      if (wanted->kind() == c10::TypeKind::BoolType) return argument.integer != 0;
      if (wanted->kind() == c10::TypeKind::ListType) return std::vector{argument.integer};
      return argument.integer;
    case TH_ARGUMENT_FLOAT:
      return argument.number;
    case TH_ARGUMENT_DTYPE:
      return scalar_type(static_cast<th_dtype>(argument.integer));
    case TH_ARGUMENT_STRING: {
      const std::string text(static_cast<const char*>(argument.items), argument.item_count);
      if (wanted->kind() == c10::TypeKind::DeviceObjType) return c10::Device(text);
      return text;
    }
    case TH_ARGUMENT_INTS:
      return c10::IntArrayRef(static_cast<const int64_t*>(argument.items), argument.item_count);
    case TH_ARGUMENT_TENSORS: {
      const std::span handles(static_cast<th_tensor* const*>(argument.items), argument.item_count);
      const auto fill = [&]<class Item>(const c10::List<Item>& list) {
        for (th_tensor* handle : handles) list.push_back(th::unwrap(handle));
        return list;
      };
      const auto list = wanted->cast<c10::ListType>();
      if (list && list->getElementType()->cast<c10::OptionalType>()) {
        return fill(c10::List<std::optional<at::Tensor>>());
      }
      return fill(c10::List<at::Tensor>());
    }
    default:
      fail("{} is no type of argument", argument.type);
  }
}

torch::jit::Stack stack_for(const c10::FunctionSchema& schema,
                            std::span<const th_argument> arguments) {
  const std::vector<c10::Argument>& wanted = schema.arguments();
  std::vector<const th_argument*> given(wanted.size());
  size_t next = 0;
  for (const th_argument& argument : arguments) {
    const size_t index =
        argument.keyword == nullptr
            ? next++
            : schema.argumentIndexWithName(argument.keyword).value_or(wanted.size());
    if (index >= wanted.size()) {
      fail("{} has no argument '{}'", c10::toString(schema),
           argument.keyword == nullptr ? std::to_string(index + 1) : argument.keyword);
    }
    given[index] = &argument;
  }
  torch::jit::Stack stack;
  stack.reserve(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<c10::IValue>& fallback = wanted[i].default_value();
    if (given[i] == nullptr) {
      if (!fallback) fail("{} needs its argument '{}'", c10::toString(schema), wanted[i].name());
      // A tensor made from no other, by "arange" say, belongs on the run's device.
      const bool is_placed =
          wanted[i].name() == "device" && std::ranges::none_of(stack, &c10::IValue::isTensor);
      stack.push_back(is_placed ? run_device() : *fallback);
      continue;
    }
    stack.push_back(boxed(*given[i], wanted[i].type()));
    const bool fits =
        stack.back().isTensor() && wanted[i].type()->kind() == c10::TypeKind::TensorType;
    if (!fits && !stack.back().type()->isSubtypeOf(*wanted[i].type())) {
      fail("{} was given a {} as '{}'", c10::toString(schema), stack.back().tagKind(),
           wanted[i].name());
    }
  }
  return stack;
}

}  // namespace

void call_operator(const char* name, std::span<const th_argument> arguments,
                   std::span<th_tensor*> results) {
  const c10::OperatorHandle handle = find_operator(name);
  torch::jit::Stack stack = stack_for(handle.schema(), arguments);
  handle.callBoxed(stack);

  std::vector<at::Tensor> tensors;
  for (const c10::IValue& result : stack) {
    if (result.isTensorList()) {
      std::ranges::move(result.toTensorVector(), std::back_inserter(tensors));
    } else if (result.isScalar()) {
      tensors.push_back(c10::scalar_to_tensor(result.toScalar()));
    } else {
      tensors.push_back(result.isTensor() ? result.toTensor() : at::Tensor());
    }
  }
  if (tensors.size() < results.size()) {
    fail("'{}' gave {} results, not {}", name, tensors.size(), results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = th::wrap(std::move(tensors[i])).release();
  }
}

}  // namespace trainhost
