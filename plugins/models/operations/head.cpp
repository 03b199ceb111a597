#include "models/operations/head.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/stack.h>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

// A GPU's fast 16-bit matmuls need sizes that are multiples of 8, which few vocabularies are.
at::Tensor aligned(const at::Tensor& weight) {
  const int64_t missing = kernels::round_up(weight.size(0), 8) - weight.size(0);
  if (missing == 0 || weight.scalar_type() == accumulation_type(weight)) return weight;
  return at::constant_pad_nd(weight, {0, 0, 0, missing});
}

// One pass over the rows, in chunks and without autograd.
class CrossEntropy {
 public:
  // With `weights`, it also computes the gradients of the sum of weights[i] * losses[i].
  CrossEntropy(const at::Tensor& hidden, const Unembedding& head, const at::Tensor& labels,
               double smoothing, const std::optional<TensorParallel>& parallel,
               const at::Tensor& weights = {})
      : parallel_(parallel),
        classes_(head.weight.size(0)),
        soft_cap_(head.soft_cap),
        bias_(head.bias),
        weights_(weights),
        weight_sum_(weights.defined() ? head.weight : at::Tensor()),
        bias_sum_(weights.defined() ? head.bias : at::Tensor()) {
    const at::NoGradGuard no_gradients;
    const int64_t rows = hidden.size(0);
    const int64_t vocab_size = parallel ? parallel->vocab_size : classes_;
    smoothing_share_ = smoothing / static_cast<double>(vocab_size);
    input_ = hidden.to(head.weight.scalar_type());
    matrix_ = aligned(head.weight);
    const at::Tensor own =
        labels.sub(parallel ? parallel->group.shard_of(vocab_size).first : 0).unsqueeze(1);
    targets_ = own.clamp(0, classes_ - 1);
    target_shares_ = own.eq(targets_).to(accumulation_type(hidden)).mul_(1 - smoothing);
    losses_ = hidden.new_empty({rows});
    if (weights.defined() && hidden.requires_grad())
      input_gradient_ = hidden.new_empty(hidden.sizes());

    // A chunk must be large enough to amortise reading the matrix, and a GPU's kernel launches.
    const int64_t step =
        std::max<int64_t>(240, (hidden.is_cpu() ? 1 << 18 : 1 << 27) / vocab_size / 8 * 8);
    if (weights.defined())
      grad_logits_ = matrix_.new_zeros({std::min(step, rows), matrix_.size(0)});
    for (int64_t top = 0; top < rows; top += step) {
      const TokenRange chunk{top, std::min(step, rows - top)};
      const at::Tensor log_probs = score(chunk);
      if (weights.defined()) add_gradients(chunk, log_probs);
    }
  }

  const at::Tensor& losses() const { return losses_; }
  // The gradients of the hidden states, the weight and the bias.
  Gradients gradients() const {
    return {input_gradient_, weight_sum_.for_autograd(), bias_sum_.for_autograd()};
  }

 private:
  // Sets the chunk's losses, and gives the log-probabilities of this rank's classes.
  at::Tensor score(TokenRange chunk) {
    const at::Tensor logits = upcast(rows_of(input_, chunk).mm(matrix_.t()).narrow(1, 0, classes_));
    if (bias_.defined()) logits.add_(bias_);
    if (soft_cap_ > 0) cap_slopes_ = apply_soft_cap(logits, soft_cap_);
    at::Tensor log_probs = logits.log_softmax(1);
    at::Tensor log_sum = logits.narrow(1, 0, 1).sub(log_probs.narrow(1, 0, 1));
    at::Tensor expected =
        logits.gather(1, rows_of(targets_, chunk)).mul_(rows_of(target_shares_, chunk));
    if (smoothing_share_ > 0) expected.add_(logits.sum(1, true), smoothing_share_);
    if (parallel_) {
      const at::Tensor own = at::stack({log_sum, expected}).unsqueeze(0);
      const at::Tensor all = parallel_->group.all_gather(own, parallel_->group.size());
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
    if (smoothing_share_ > 0) errors.sub_(smoothing_share_);
    if (soft_cap_ > 0) errors.mul_(cap_slopes_);
    // The weights carry float16's loss scale, so they come before the rounding.
    const at::Tensor grad_logits = grad_logits_.narrow(0, 0, chunk.count);
    at::Tensor unpadded = grad_logits.narrow(1, 0, classes_);
    at::mul_out(unpadded, errors, rows_of(weights_, chunk).unsqueeze(1));

    if (input_gradient_.defined()) rows_of(input_gradient_, chunk).copy_(grad_logits.mm(matrix_));
    if (const at::Tensor& sum = bias_sum_.tensor(); sum.defined()) {
      sum.add_(unpadded.sum(0, false, sum.scalar_type()));
    }
    const at::Tensor& sum = weight_sum_.tensor();
    if (!sum.defined()) return;
    if (sum.scalar_type() == grad_logits.scalar_type()) {
      sum.addmm_(grad_logits.t(), rows_of(input_, chunk));
    } else {
      sum.add_(grad_logits.t().mm(rows_of(input_, chunk)).narrow(0, 0, classes_));
    }
  }

  std::optional<TensorParallel> parallel_;
  int64_t classes_;
  double soft_cap_;
  // The probability that label smoothing gives to each class.
  double smoothing_share_;
  at::Tensor input_, matrix_, bias_, weights_;
  // Each label's class, and the probability that smoothing leaves to it: 0 if another rank has it.
  at::Tensor targets_, target_shares_;
  // The soft cap's slopes at the logits of the last chunk that was scored.
  at::Tensor cap_slopes_;
  at::Tensor losses_, grad_logits_, input_gradient_;
  GradientAccumulator weight_sum_, bias_sum_;
};

}  // namespace

// Under tensor parallelism, this rank's logits affect every rank's copy of the result. So their
// gradient is the sum over the ranks.

at::Tensor chunked_log_probs(const at::Tensor& hidden, const Unembedding& head,
                             const at::Tensor& labels,
                             const std::optional<TensorParallel>& parallel) {
  return with_backward(
      CrossEntropy(hidden, head, labels, 0, parallel).losses().neg(),
      {hidden, head.weight, head.bias}, [=](const at::Tensor& grad_output) {
        const at::Tensor weights =
            (parallel ? parallel->group.all_reduce(grad_output) : grad_output).neg();
        return CrossEntropy(hidden, head, labels, 0, parallel, weights).gradients();
      });
}

at::Tensor chunked_loss(const at::Tensor& hidden, const Unembedding& head, const at::Tensor& labels,
                        double smoothing, const at::Tensor& weights,
                        const std::optional<TensorParallel>& parallel) {
  const std::vector<at::Tensor> inputs{hidden, head.weight, head.bias};
  // The incoming gradient will be 1, so the logits need not be computed a second time.
  const at::Tensor factors =
      wants_gradient(inputs)
          ? weights.mul(parallel ? parallel->group.size() : 1).to(hidden.scalar_type())
          : at::Tensor();
  const CrossEntropy entropy(hidden, head, labels, smoothing, parallel, factors);
  return with_backward(
      weighted_sum(entropy.losses(), weights), inputs,
      [all = entropy.gradients()](const at::Tensor& /*grad_output*/) { return all; });
}

}  // namespace models
