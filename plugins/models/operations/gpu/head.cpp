// The head holds its logits once, in the weight's dtype: the kernel replaces them by their
// gradient, which two products then read.
#include <ATen/core/grad_mode.h>

#include "models/operations/gpu/launch.hpp"
#include "models/operations/gpu/operations.hpp"
#include "models/operations/tensors.hpp"

namespace models {
namespace {

// The products of a head and their gradients, for any ranges of its rows.
//
// Tensor cores need aligned sizes, which few vocabularies have. So the rows of logits are padded,
// and the last few classes get a product of their own. Padding the weight would copy all of it.
class PaddedHead {
 public:
  PaddedHead(const GpuOperations& operations, const at::Tensor& hidden, const Affine& head,
             bool has_gradients)
      : operations_(&operations),
        input_(hidden.detach().to(head.weight.scalar_type())),
        weight_(head.weight.detach()),
        weight_sum_(has_gradients ? head.weight : at::Tensor()),
        bias_sum_(has_gradients ? head.bias : at::Tensor()) {
    const int64_t aligned = classes() / kAlignment * kAlignment;
    if (aligned > 0) class_ranges_.push_back({0, aligned});
    if (aligned < classes()) class_ranges_.push_back({aligned, classes() - aligned});
    if (has_gradients && is_trained(hidden)) grad_hidden_ = hidden.new_empty(hidden.sizes());
  }

  int64_t classes() const { return weight_.size(0); }

  // Uninitialised.
  at::Tensor new_logits(int64_t rows) const {
    return input_.new_empty({rows, kernels::round_up(classes(), kAlignment)})
        .narrow(1, 0, classes());
  }

  // Without the bias.
  at::Tensor products(TokenRange rows) const {
    at::Tensor logits = new_logits(rows.count);
    for (const TokenRange range : class_ranges_) {
      operations_->multiply_into(logits.narrow(1, range.first, range.count), rows_of(input_, rows),
                                 rows_of(weight_, range).t(), 0);
    }
    return logits;
  }

  void add_gradients(TokenRange rows, const at::Tensor& grad_logits) const {
    for (const TokenRange range : class_ranges_) {
      const at::Tensor part = grad_logits.narrow(1, range.first, range.count);
      if (grad_hidden_.defined()) {
        operations_->multiply_into(rows_of(grad_hidden_, rows), part, rows_of(weight_, range),
                                   range.first == 0 ? 0 : 1);
      }
      if (const at::Tensor& sum = weight_sum_.tensor(); sum.defined()) {
        operations_->multiply_into(rows_of(sum, range), part.t(), rows_of(input_, rows), 1);
      }
    }
    if (const at::Tensor& sum = bias_sum_.tensor(); sum.defined()) {
      sum.add_(grad_logits.sum(0, false, sum.scalar_type()));
    }
  }

  // Those of the hidden states, the weight and the bias.
  Gradients gradients() const {
    return {grad_hidden_, weight_sum_.for_autograd(), bias_sum_.for_autograd()};
  }

 private:
  static constexpr int64_t kAlignment = 64;

  const GpuOperations* operations_;
  at::Tensor input_, weight_, grad_hidden_;
  std::vector<TokenRange> class_ranges_;
  GradientAccumulator weight_sum_, bias_sum_;
};

// Each row's cross-entropy. With `weights`, it also adds the gradients of the sum of weights[i] *
// losses[i].
at::Tensor cross_entropies(const PaddedHead& padded, const Unembedding& head,
                           const at::Tensor& labels, double smoothing, const at::Tensor& weights,
                           int64_t most_logits) {
  const at::NoGradGuard no_gradients;
  constexpr int64_t kRowsOfTile = 128;
  const int64_t step = kernels::round_up(most_logits / padded.classes() + 1, kRowsOfTile);
  at::Tensor losses = labels.new_empty(labels.sizes(), at::kFloat);
  for (int64_t top = 0; top < labels.size(0); top += step) {
    const TokenRange rows{top, std::min(step, labels.size(0) - top)};
    const at::Tensor logits = padded.products(rows);
    launch_kernel("cross_entropy", logits, head.bias, head.soft_cap, rows_of(labels, rows),
                  smoothing, weights.defined() ? rows_of(weights, rows) : weights,
                  rows_of(losses, rows));
    if (weights.defined()) padded.add_gradients(rows, logits);
  }
  return losses;
}

}  // namespace

at::Tensor GpuOperations::logits(const at::Tensor& hidden, const Affine& head) const {
  const TokenRange rows{0, hidden.size(0)};
  const at::Tensor logits =
      upcast(PaddedHead(*this, hidden, head, false).products(rows)).contiguous();
  if (head.bias.defined()) logits.add_(head.bias.detach());
  return with_backward(logits.tensor_data(), {hidden, head.weight, head.bias},
                       [=, this](const at::Tensor& grad_output) {
                         const PaddedHead padded(*this, hidden, head, true);
                         padded.add_gradients(rows,
                                              padded.new_logits(rows.count).copy_(grad_output));
                         return padded.gradients();
                       });
}

at::Tensor GpuOperations::log_probs(const at::Tensor& hidden, const Unembedding& head,
                                    const at::Tensor& labels) const {
  if (!uses(GpuKernel::kCrossEntropy)) return PlainOperations::log_probs(hidden, head, labels);
  const at::Tensor losses =
      cross_entropies({*this, hidden, head, false}, head, labels, 0, {}, most_logits_);
  return with_backward(losses.neg(), {hidden, head.weight, head.bias},
                       [=, this](const at::Tensor& grad_output) {
                         const PaddedHead padded(*this, hidden, head, true);
                         cross_entropies(padded, head, labels, 0, grad_output.neg(), most_logits_);
                         return padded.gradients();
                       });
}

at::Tensor GpuOperations::loss(const at::Tensor& hidden, const Unembedding& head,
                               const at::Tensor& labels, double smoothing,
                               const at::Tensor& weights) const {
  if (!uses(GpuKernel::kCrossEntropy)) {
    return PlainOperations::loss(hidden, head, labels, smoothing, weights);
  }
  // The incoming gradient will be 1, so the logits need not be computed a second time.
  const std::vector<at::Tensor> inputs{hidden, head.weight, head.bias};
  const bool has_gradients = wants_gradient(inputs);
  const PaddedHead padded(*this, hidden, head, has_gradients);
  const at::Tensor losses =
      cross_entropies(padded, head, labels, smoothing,
                      has_gradients ? weights.to(at::kFloat) : at::Tensor(), most_logits_);
  // Autograd copies a gradient that something else still holds.
  return with_backward(weighted_sum(losses, weights), inputs,
                       [all = padded.gradients()](const at::Tensor& /*grad_output*/) mutable {
                         return std::move(all);
                       });
}

}  // namespace models
