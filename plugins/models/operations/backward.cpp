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
  // Autograd is shown only these of the inputs.
  std::vector<size_t> trained;
};

struct HandWritten : torch::autograd::Function<HandWritten> {
  static at::Tensor forward(AutogradContext* context, at::TensorList /*inputs*/,
                            const c10::intrusive_ptr<Closure>& closure) {
    context->saved_data["closure"] = c10::IValue::make_capsule(closure);
    return std::move(closure->value);
  }

  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const auto closure =
        c10::static_intrusive_pointer_cast<Closure>(context->saved_data["closure"].toCapsule());
    if (!closure->backward) throw std::logic_error("a fused operation goes backward only once");
    variable_list all = std::exchange(closure->backward, nullptr)(incoming[0].contiguous());
    variable_list outgoing;
    for (const size_t input : closure->trained) outgoing.push_back(std::move(all.at(input)));
    outgoing.emplace_back();  // The closure is an argument too.
    return outgoing;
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
  return HandWritten::apply(at::TensorList(trained), closure);
}

GradientSum::GradientSum(const at::Tensor& parameter) {
  if (!is_trained(parameter)) return;
  if (parameter.scalar_type() == wide_type(parameter)) sum_ = th::gradient_buffer(parameter);
  in_place_ = sum_.defined();
  if (!in_place_) sum_ = parameter.detach().new_zeros(parameter.sizes(), wide_type(parameter));
}

}  // namespace models
