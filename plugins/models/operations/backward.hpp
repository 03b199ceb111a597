// Custom backward functions as closures, so that only one file needs autograd's headers.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace models {

// One gradient for each input, or an undefined tensor. Autograd casts each to its input's dtype.
using Gradients = std::vector<at::Tensor>;

// The output's gradient is contiguous.
using Backward = std::function<Gradients(const at::Tensor& output_gradient)>;

inline bool is_trained(const at::Tensor& tensor) {
  return tensor.defined() && tensor.requires_grad();
}

// Whether autograd will want a gradient for any of these. Some may be undefined.
bool wants_gradient(const std::vector<at::Tensor>& inputs);

// Records `value` in the autograd graph as a function of `inputs`. `backward` runs once and is then
// freed. It must not capture `value`, because that would be a reference cycle.
at::Tensor with_backward(at::Tensor value, const std::vector<at::Tensor>& inputs,
                         Backward backward);

// The same for several values. A value that nothing has used has an undefined gradient.
std::vector<at::Tensor> all_with_backward(std::vector<at::Tensor> values,
                                          const std::vector<at::Tensor>& inputs,
                                          std::function<Gradients(const Gradients&)> backward);

// Where a kernel accumulates a parameter's gradient: the host's buffer if there is one, else new
// zeros. The accumulator is never a 16-bit tensor, which would lose small terms.
class GradientAccumulator {
 public:
  explicit GradientAccumulator(const at::Tensor& parameter);

  // Undefined if the parameter is absent or frozen.
  const at::Tensor& tensor() const { return sum_; }
  // The gradient to return to autograd: none if it went straight into the host's buffer.
  at::Tensor for_autograd() const { return in_place_ ? at::Tensor() : sum_; }

 private:
  at::Tensor sum_;
  bool in_place_ = false;
};

}  // namespace models
