#include "models/operations/head.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/stack.h>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

// A GPU's fast 16-bit products need sizes that are multiples of 8, which few vocabularies are.
at::Tensor aligned(const at::Tensor& weight) {
  const int64_t missing = kernels::round_up(weight.size(0), 8) - weight.size(0);
  if (missing == 0 || weight.scalar_type() == wide_type(weight)) return weight;
  return at::constant_pad_nd(weight, {0, 0, 0, missing});
}

// One walk over the rows, without autograd.
class CrossEntropy {
 public:
  // With `weights`, it also works out the gradients of the sum of weights[i] * losses[i].
  CrossEntropy(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
               double smoothing, const std::optional<Division>& division,
               const at::Tensor& weights = {})
      : division_(division),
        classes_(head.weight.size(0)),
        bias_(head.bias),
        weights_(weights),
        weight_sum_(weights.defined() ? head.weight : at::Tensor()),
        bias_sum_(weights.defined() ? head.bias : at::Tensor()) {
    const at::NoGradGuard no_gradients;
    const int64_t rows = hidden.size(0);
    const int64_t vocabulary = division ? division->vocabulary : classes_;
    spread_ = smoothing / static_cast<double>(vocabulary);
    input_ = hidden.to(head.weight.scalar_type());
    matrix_ = aligned(head.weight);
    const at::Tensor own =
        labels.sub(division ? division->ranks.part_of(vocabulary).first : 0).unsqueeze(1);
    targets_ = own.clamp(0, classes_ - 1);
    target_shares_ = own.eq(targets_).to(wide_type(hidden)).mul_(1 - smoothing);
    losses_ = hidden.new_empty({rows});
    if (weights.defined() && hidden.requires_grad())
      input_gradient_ = hidden.new_empty(hidden.sizes());

    // A chunk must repay reading the matrix again, and on a GPU also starting its kernels.
    const int64_t step =
        std::max<int64_t>(240, (hidden.is_cpu() ? 1 << 18 : 1 << 27) / vocabulary / 8 * 8);
    if (weights.defined()) slopes_ = matrix_.new_zeros({std::min(step, rows), matrix_.size(0)});
    for (int64_t top = 0; top < rows; top += step) {
      const TokenRange chunk{top, std::min(step, rows - top)};
      const at::Tensor log_probs = score(chunk);
      if (weights.defined()) add_gradients(chunk, log_probs);
    }
  }

  const at::Tensor& losses() const { return losses_; }
  // Of the hidden states, the weight and the bias.
  Gradients gradients() const {
    return {input_gradient_, weight_sum_.for_autograd(), bias_sum_.for_autograd()};
  }

 private:
  // Sets the chunk's losses, and gives the log-probabilities of this rank's classes.
  at::Tensor score(TokenRange chunk) const {
    const at::Tensor logits =
        widened(rows_of(input_, chunk).mm(matrix_.t()).narrow(1, 0, classes_));
    if (bias_.defined()) logits.add_(bias_);
    at::Tensor log_probs = logits.log_softmax(1);
    at::Tensor log_sum = logits.narrow(1, 0, 1).sub(log_probs.narrow(1, 0, 1));
    at::Tensor expected =
        logits.gather(1, rows_of(targets_, chunk)).mul_(rows_of(target_shares_, chunk));
    if (spread_ > 0) expected.add_(logits.sum(1, true), spread_);
    if (division_) {
      const at::Tensor own = at::stack({log_sum, expected}).unsqueeze(0);
      const at::Tensor all = division_->ranks.gather(own, division_->ranks.count());
      const at::Tensor whole = all.select(1, 0).logsumexp(0);
      log_probs.add_(log_sum.sub(whole));
      log_sum = whole;
      expected = all.select(1, 1).sum(0);
    }
    rows_of(losses_, chunk).copy_(log_sum.sub(expected).squeeze(1));
    return log_probs;
  }

  void add_gradients(TokenRange chunk, const at::Tensor& log_probs) const {
    const at::Tensor errors = log_probs.exp_().scatter_add_(1, rows_of(targets_, chunk),
                                                            rows_of(target_shares_, chunk).neg());
    if (spread_ > 0) errors.sub_(spread_);
    // The weights carry float16's loss scale, so they come before the rounding.
    const at::Tensor slopes = slopes_.narrow(0, 0, chunk.count);
    at::Tensor unpadded = slopes.narrow(1, 0, classes_);
    at::mul_out(unpadded, errors, rows_of(weights_, chunk).unsqueeze(1));

    if (input_gradient_.defined()) rows_of(input_gradient_, chunk).copy_(slopes.mm(matrix_));
    if (const at::Tensor& sum = bias_sum_.tensor(); sum.defined()) {
      sum.add_(unpadded.sum(0, false, sum.scalar_type()));
    }
    const at::Tensor& sum = weight_sum_.tensor();
    if (!sum.defined()) return;
    if (sum.scalar_type() == slopes.scalar_type()) {
      sum.addmm_(slopes.t(), rows_of(input_, chunk));
    } else {
      sum.add_(slopes.t().mm(rows_of(input_, chunk)).narrow(0, 0, classes_));
    }
  }

  std::optional<Division> division_;
  int64_t classes_;
  // What smoothing gives to each class.
  double spread_;
  at::Tensor input_, matrix_, bias_, weights_;
  // A label's class, and what smoothing leaves to it: 0 if the class is another rank's.
  at::Tensor targets_, target_shares_;
  at::Tensor losses_, slopes_, input_gradient_;
  GradientSum weight_sum_, bias_sum_;
};

}  // namespace

// This rank's logits move every rank's copy of a result, so their gradient is the sum of all.

at::Tensor chunked_log_probs(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                             const std::optional<Division>& division) {
  return with_backward(
      CrossEntropy(hidden, head, labels, 0, division).losses().neg(),
      {hidden, head.weight, head.bias}, [=](const at::Tensor& incoming) {
        const at::Tensor weights = (division ? division->ranks.sum(incoming) : incoming).neg();
        return CrossEntropy(hidden, head, labels, 0, division, weights).gradients();
      });
}

at::Tensor chunked_loss(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                        double smoothing, double scale, const std::optional<Division>& division) {
  const std::vector<at::Tensor> inputs{hidden, head.weight, head.bias};
  // The incoming gradient will be 1, so the logits need not be computed a second time.
  const double weight = scale * (division ? division->ranks.count() : 1);
  const CrossEntropy entropy(
      hidden, head, labels, smoothing, division,
      wants_gradient(inputs) ? hidden.new_full({hidden.size(0)}, weight) : at::Tensor());
  return with_backward(entropy.losses().sum().mul_(scale), inputs,
                       [all = entropy.gradients()](const at::Tensor& /*incoming*/) { return all; });
}

}  // namespace models
