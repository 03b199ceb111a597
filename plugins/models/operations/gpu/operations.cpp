#include "models/operations/gpu/operations.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/addmm.h>

#include "models/operations/gpu/column_sums.hpp"
#include "models/operations/gpu/launch.hpp"
#include "models/operations/tensors.hpp"

namespace models {
namespace {

// The kernel's name for an activation, or for the function of its gates.
const char* function_of(Activation activation) {
  if (activation == Activation::kGelu) return "gelu";
  if (activation == Activation::kRelu) return "relu";
  if (activation == Activation::kSquaredRelu) return "relu2";
  if (activation == Activation::kSilu || activation == Activation::kSwiglu) return "silu";
  return "gelu_tanh";
}

}  // namespace

void GpuOperations::multiply_into(at::Tensor sum, const at::Tensor& left, const at::Tensor& right,
                                  int keep) const {
  if (sum.scalar_type() == left.scalar_type()) {
    sum.addmm_(left, right, keep);
  } else if (uses(GpuKernel::kWideProduct)) {
    at::addmm_out(sum, sum, left, right, sum.scalar_type(), keep);
  } else if (keep != 0) {
    sum.add_(left.mm(right));
  } else {
    sum.copy_(left.mm(right));
  }
}

// Autograd would make a gradient as large as the whole table, and then add that to the buffer.
at::Tensor GpuOperations::embed(const std::vector<Lookup>& lookups) const {
  at::Tensor sum;
  std::vector<at::Tensor> tables;
  for (const auto& [table, indices, scale] : lookups) {
    const at::Tensor rows = table.detach().index_select(0, indices);
    if (sum.defined()) {
      sum.add_(rows, scale);
    } else {
      sum = scale == 1 ? upcast(rows) : upcast(rows).mul_(scale);
    }
    tables.push_back(table);
  }
  return with_backward(sum, tables, [=](const at::Tensor& grad_output) {
    Gradients gradients;
    for (const auto& [table, indices, scale] : lookups) {
      const GradientAccumulator gradient(table);
      if (gradient.tensor().defined()) gradient.tensor().index_add_(0, indices, grad_output, scale);
      gradients.push_back(gradient.for_autograd());
    }
    return gradients;
  });
}

at::Tensor GpuOperations::linear(const at::Tensor& input, const Affine& map) const {
  const at::Tensor rounded = input.to(map.weight.scalar_type());
  at::Tensor output;
  {
    const at::NoGradGuard no_gradients;
    output = PlainOperations::linear(rounded, map);
  }
  // Also without a graph, so that recomputing a block rounds its sums as before.
  if (is_trained(map.bias)) request_column_sums(output);
  return with_backward(output, {rounded, map.weight, map.bias},
                       [=, this](const at::Tensor& grad_output) {
                         return linear_backward(rounded, map, grad_output);
                       });
}

Gradients GpuOperations::linear_backward(const at::Tensor& input, const Affine& map,
                                         const at::Tensor& grad_output) const {
  Gradients gradients =
      PlainOperations::linear_backward(input, {map.weight.detach(), {}}, grad_output);
  const GradientAccumulator weight(map.weight);
  if (weight.tensor().defined()) {
    multiply_into(weight.tensor(), grad_output.t(), input.to(grad_output.scalar_type()), 1);
  }
  gradients[1] = weight.for_autograd();
  // Autograd would round the sum to the bias's dtype.
  if (const GradientAccumulator bias(map.bias); bias.tensor().defined()) {
    bias.tensor().add_(column_sums(grad_output));
    gradients[2] = bias.for_autograd();
  }
  return gradients;
}

at::Tensor GpuOperations::activate(const at::Tensor& input, Activation activation) const {
  if (!uses(GpuKernel::kActivation)) return PlainOperations::activate(input, activation);
  const bool gated = is_gated(activation);
  const at::Tensor output = input.new_empty({input.size(0), input.size(1) / (gated ? 2 : 1)});
  launch_kernel("activate", input, function_of(activation), gated, output);
  return with_backward(output, {input}, [=](const at::Tensor& grad_output) {
    const at::Tensor grad_input = input.new_empty(input.sizes());
    launch_kernel("activate_backward", input, function_of(activation), gated, grad_output,
                  grad_input,
                  wants_column_sums(input) ? new_partial_sums(grad_input) : at::Tensor());
    return Gradients{grad_input};
  });
}

}  // namespace models
