// Hand-written derivatives as closures, so that only one file needs autograd's headers.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace models {

// One for each input; an undefined tensor stands for none. Autograd gives each its input's dtype.
using Gradients = std::vector<at::Tensor>;

// The output's gradient is contiguous.
using Backward = std::function<Gradients(const at::Tensor& output_gradient)>;

inline bool is_trained(const at::Tensor& tensor) {
  return tensor.defined() && tensor.requires_grad();
}

// Whether autograd will want a gradient for any of these. Some may be undefined.
bool wants_gradient(const std::vector<at::Tensor>& inputs);

// `value` as a function of `inputs`. The closure runs once and is then freed, with all that it
// holds. It must not hold `value`, which would keep itself alive.
at::Tensor with_backward(at::Tensor value, const std::vector<at::Tensor>& inputs,
                         Backward backward);

// Where a kernel adds a parameter's gradient: the host's buffer if there is one, else new zeros.
// It never has only 16 bits, which would lose small terms.
class GradientSum {
 public:
  explicit GradientSum(const at::Tensor& parameter);

  // Undefined if the parameter is absent or frozen.
  const at::Tensor& tensor() const { return sum_; }
  // What is left for autograd to add.
  at::Tensor for_autograd() const { return in_place_ ? at::Tensor() : sum_; }

 private:
  at::Tensor sum_;
  bool in_place_ = false;
};

}  // namespace models
