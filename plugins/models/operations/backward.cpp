#include "models/operations/backward.hpp"

#include <torch/csrc/autograd/custom_function.h>

#include <trainhost/native.hpp>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Closure : torch::CustomClassHolder {
  variable_list values;
  std::function<Gradients(const Gradients&)> backward;
  // The indices of the inputs that require a gradient. Autograd sees only those.
  std::vector<size_t> trained;
};

struct CustomFunction : torch::autograd::Function<CustomFunction> {
  static variable_list forward(AutogradContext* context, at::TensorList /*inputs*/,
                               const c10::intrusive_ptr<Closure>& closure) {
    context->saved_data["closure"] = c10::IValue::make_capsule(closure);
    context->set_materialize_grads(false);
    return std::move(closure->values);
  }

  static variable_list backward(AutogradContext* context, variable_list grad_outputs) {
    const auto closure =
        c10::static_intrusive_pointer_cast<Closure>(context->saved_data["closure"].toCapsule());
    if (!closure->backward) throw std::logic_error("a fused operation goes backward only once");
    variable_list grad_input(closure->trained.size() + 1);  // The closure is an argument too.
    if (std::ranges::none_of(grad_outputs, &at::Tensor::defined)) return grad_input;
    for (at::Tensor& gradient : grad_outputs) {
      if (gradient.defined()) gradient = gradient.contiguous();
    }
    variable_list all = std::exchange(closure->backward, nullptr)(grad_outputs);
    std::ranges::transform(closure->trained, grad_input.begin(),
                           [&](size_t input) { return std::move(all.at(input)); });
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
  return all_with_backward({std::move(value)}, inputs,
                           [backward = std::move(backward)](const Gradients& grad_outputs) {
                             return backward(grad_outputs[0]);
                           })[0];
}

std::vector<at::Tensor> all_with_backward(std::vector<at::Tensor> values,
                                          const std::vector<at::Tensor>& inputs,
                                          std::function<Gradients(const Gradients&)> backward) {
  if (!wants_gradient(inputs)) return values;
  const auto closure = c10::make_intrusive<Closure>();
  closure->values = std::move(values);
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
  sum_ = th::gradient_buffer(parameter);
  in_place_ = sum_.defined() && sum_.scalar_type() == accumulation_type(parameter);
  if (!in_place_) {
    sum_ = parameter.detach().new_zeros(parameter.sizes(), accumulation_type(parameter));
  }
}

}  // namespace models
