#include "models/operations/backward.hpp"

#include <torch/csrc/autograd/custom_function.h>

#include <trainhost/native.hpp>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Closure : torch::CustomClassHolder {
  at::Tensor value;
  Backward backward;
  // The indices of the inputs that require a gradient. Autograd sees only those.
  std::vector<size_t> trained;
};

struct CustomFunction : torch::autograd::Function<CustomFunction> {
  static at::Tensor forward(AutogradContext* context, at::TensorList /*inputs*/,
                            const c10::intrusive_ptr<Closure>& closure) {
    context->saved_data["closure"] = c10::IValue::make_capsule(closure);
    return std::move(closure->value);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_output) {
    const auto closure =
        c10::static_intrusive_pointer_cast<Closure>(context->saved_data["closure"].toCapsule());
    if (!closure->backward) throw std::logic_error("a fused operation goes backward only once");
    variable_list all = std::exchange(closure->backward, nullptr)(grad_output[0].contiguous());
    variable_list grad_input;
    for (const size_t input : closure->trained) grad_input.push_back(std::move(all.at(input)));
    grad_input.emplace_back();  // The closure is an argument too.
    return grad_input;
  }
};

}  // namespace

bool wants_gradient(const std::vector<at::Tensor>& inputs) {
  return at::GradMode::is_enabled() && std::ranges::any_of(inputs, is_trained);
}

at::Tensor with_backward(at::Tensor value, const std::vector<at::Tensor>& inputs,
                         Backward backward) {
  if (!wants_gradient(inputs)) return value;
  const auto closure = c10::make_intrusive<Closure>();
  closure->value = std::move(value);
  closure->backward = std::move(backward);
  variable_list trained;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_trained(inputs[i])) continue;
    closure->trained.push_back(i);
    trained.push_back(inputs[i]);
  }
  return CustomFunction::apply(at::TensorList(trained), closure);
}

GradientAccumulator::GradientAccumulator(const at::Tensor& parameter) {
  if (!is_trained(parameter)) return;
  if (parameter.scalar_type() == accumulation_type(parameter))
    sum_ = th::gradient_buffer(parameter);
  in_place_ = sum_.defined();
  if (!in_place_)
    sum_ = parameter.detach().new_zeros(parameter.sizes(), accumulation_type(parameter));
}

}  // namespace models
