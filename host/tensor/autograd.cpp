#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "host/support/current_call.hpp"
#include "host/support/error.hpp"
#include "host/tensor/runtime.hpp"
#include "host/tensor/services.hpp"

namespace trainhost {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// A plugin's hand-written derivative, which lives as long as its node in the graph.
class Derivative : public torch::CustomClassHolder {
 public:
  Derivative(const th_gradient& gradient, size_t input_count)
      : gradient_(th::current(gradient)), input_count_(input_count) {}
  Derivative(const Derivative&) = delete;
  Derivative& operator=(const Derivative&) = delete;
  ~Derivative() override {
    if (gradient_.release != nullptr) gradient_.release(gradient_.context);
  }

  variable_list operator()(const at::Tensor& output_gradient) const {
    const CurrentCall call(owner_, "backward");
    const th::Tensor output = th::wrap(output_gradient.contiguous());
    std::vector<th_tensor*> handles(input_count_);
    th_error* error = th::guard(
        [&] { th::check(gradient_.backward(gradient_.context, output.get(), handles.data())); });
    variable_list gradients;
    for (th_tensor* handle : handles) gradients.push_back(th::unwrap(th::Tensor::adopt(handle)));
    try {
      th::check(error);
    } catch (const th::Error& cause) {
      fail("the {} failed in backward: {}", owner_, cause.what());
    }
    return gradients;
  }

 private:
  th_gradient gradient_;
  size_t input_count_;
  std::string owner_ = CurrentCall::plugin();
};

struct Attached : torch::autograd::Function<Attached> {
  static at::Tensor forward(AutogradContext* context, at::TensorList /*inputs*/,
                            const at::Tensor& value,
                            const c10::intrusive_ptr<Derivative>& derivative) {
    context->saved_data["derivative"] = c10::IValue::make_capsule(derivative);
    return value.detach();
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_gradients) {
    const auto capsule = context->saved_data["derivative"].toCapsule();
    variable_list gradients = static_cast<const Derivative&>(*capsule)(output_gradients[0]);
    gradients.resize(gradients.size() + 2);  // None for `value` and `derivative`.
    return gradients;
  }
};

}  // namespace

at::Tensor attach_gradient(th_tensor* value, std::span<th_tensor* const> inputs,
                           const th_gradient& gradient) {
  const auto derivative = c10::make_intrusive<Derivative>(gradient, inputs.size());
  std::vector<at::Tensor> tensors;
  for (th_tensor* input : inputs) tensors.push_back(th::unwrap(input));
  return Attached::apply(at::TensorList(tensors), th::unwrap(value).detach(), derivative);
}

void bind_gradient(const th::Tensor& parameter, const th::Tensor& buffer) {
  th::unwrap(parameter).set_requires_grad(true).mutable_grad() = th::unwrap(buffer);
}

th::Tensor as_leaf(const th::Tensor& tensor, bool collects_gradient) {
  if (!tensor) return {};
  const at::Tensor leaf = th::unwrap(tensor).detach();
  return th::wrap(leaf.set_requires_grad(collects_gradient && leaf.is_floating_point()));
}

th::Tensor take_gradient(const th::Tensor& leaf) {
  if (!is_differentiable(leaf)) return {};
  return th::wrap(std::exchange(th::unwrap(leaf).mutable_grad(), at::Tensor()));
}

int64_t version_of(const th::Tensor& tensor) { return th::unwrap(tensor)._version(); }

void mark_written(const th::Tensor& tensor) {
  th::unwrap(tensor).unsafeGetTensorImpl()->bump_version();
}

bool is_differentiable(const th::Tensor& tensor) {
  return tensor && th::unwrap(tensor).requires_grad();
}

void backward(const th::Tensor& loss) { th::unwrap(loss).backward(); }

void backward(const std::vector<th::Tensor>& outputs, const std::vector<th::Tensor>& gradients) {
  const auto unwrapped = [](const std::vector<th::Tensor>& tensors) {
    variable_list list;
    for (const th::Tensor& tensor : tensors) list.push_back(th::unwrap(tensor));
    return list;
  };
  if (!outputs.empty()) torch::autograd::backward(unwrapped(outputs), unwrapped(gradients));
}

NoGradients::NoGradients() : was_enabled_(c10::GradMode::is_enabled()) {
  c10::GradMode::set_enabled(false);
}

NoGradients::~NoGradients() { c10::GradMode::set_enabled(was_enabled_); }

}  // namespace trainhost
