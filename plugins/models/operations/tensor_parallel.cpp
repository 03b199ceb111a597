#include "models/operations/tensor_parallel.hpp"

#include <ATen/core/grad_mode.h>

#include "models/operations/head.hpp"
#include "models/operations/tensors.hpp"

namespace models {
namespace {

// Every rank records the same graph, even a rank with no token, so that all ranks call the same
// collectives in the backward pass.
class TensorParallelOperations : public Operations {
 public:
  TensorParallelOperations(const Operations& inner, const TensorParallel& parallel, int64_t tokens)
      : inner_(&inner), parallel_(parallel), tokens_(tokens), own_(group().shard_of(tokens)) {}

  at::Tensor embed(const std::vector<Lookup>& lookups) const override {
    const auto& [table, indices, scale] = lookups.front();
    const at::Tensor shifted = indices.sub(group().shard_of(parallel_.vocab_size).first);
    const at::Tensor clamped = shifted.clamp(0, table.size(0) - 1);
    at::Tensor sum = group().reduce_scatter(
        inner_->embed({{table, clamped, scale}}).mul(shifted.eq(clamped).unsqueeze(1)));
    std::vector<Lookup> others(lookups.begin() + 1, lookups.end());
    for (Lookup& lookup : others) lookup.indices = rows_of(lookup.indices, own_);
    return others.empty() ? sum : sum.add(inner_->embed(others));
  }

  // Saves only this rank's tokens, and all-gathers the input again in the backward pass.
  at::Tensor linear(const at::Tensor& input, const Affine& map) const override {
    const at::Tensor part = input.to(map.weight.scalar_type());
    at::Tensor output;
    {
      const at::NoGradGuard no_gradients;
      output = inner_->linear(gather_tokens(part), map);
    }
    return with_backward(output, {part, map.weight, map.bias},
                         [part, map, inner = inner_, group = group(),
                          tokens = tokens_](const at::Tensor& grad_output) {
                           const at::Tensor whole = group.all_gather(part, tokens).detach();
                           Gradients gradients = inner->linear_backward(
                               whole.requires_grad_(part.requires_grad()), map, grad_output);
                           if (gradients[0].defined())
                             gradients[0] = group.reduce_scatter(gradients[0]);
                           return gradients;
                         });
  }

  Gradients linear_backward(const at::Tensor& input, const Affine& map,
                            const at::Tensor& grad_output) const override {
    return inner_->linear_backward(input, map, grad_output);
  }

  at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input, const Affine& map,
                        const Dropout& dropout) const override {
    at::Tensor output = upcast(group().reduce_scatter(inner_->linear(input, {map.weight, {}})));
    if (map.bias.defined()) output = output.add(map.bias);
    return residual.add(drop(output, dropout));
  }

  at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const override {
    if (!dropout) return input;
    const auto first = dropout.seeds.begin() + own_.first;
    return inner_->drop(input, {dropout.rate, {first, first + own_.count}});
  }

  at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                       const Normalization& normalization) const override {
    return inner_->normalize(input, affine, normalization);
  }

  at::Tensor activate(const at::Tensor& input, Activation activation) const override {
    return inner_->activate(input, activation);
  }

  at::Tensor rotate(const at::Tensor& projected, const Heads& heads,
                    const Rotation& rotation) const override {
    return inner_->rotate(projected, heads, rotation);
  }

  at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values, const Heads& heads,
                    const Scoring& scoring, const std::shared_ptr<const PackedAttentionMask>& mask,
                    const Dropout& dropout) const override {
    return inner_->attend(projected, keys_values, heads, scoring, mask, dropout);
  }

  at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                           const Heads& heads, const Scoring& scoring,
                           const SeenSlots& seen) const override {
    return inner_->attend_cached(projected, keys_values, heads, scoring, seen);
  }

  const Operations& local() const override { return *inner_; }

  at::Tensor gather_tokens(const at::Tensor& hidden) const override {
    return group().all_gather(hidden, tokens_);
  }

  at::Tensor logits(const at::Tensor& hidden, const Affine& head) const override {
    return group()
        .all_gather(inner_->logits(hidden, head).t(), parallel_.vocab_size)
        .t()
        .contiguous();
  }

  at::Tensor log_probs(const at::Tensor& hidden, const Unembedding& head,
                       const at::Tensor& labels) const override {
    return chunked_log_probs(hidden, head, labels, parallel_);
  }

  at::Tensor loss(const at::Tensor& hidden, const Unembedding& head, const at::Tensor& labels,
                  double smoothing, const at::Tensor& weights) const override {
    return chunked_loss(hidden, head, labels, smoothing, weights, parallel_);
  }

 private:
  const ProcessGroup& group() const { return parallel_.group; }

  const Operations* inner_;
  TensorParallel parallel_;
  int64_t tokens_;
  TokenRange own_;
};

}  // namespace

std::shared_ptr<const Operations> Backend::for_tokens(int64_t tokens) const {
  if (!parallel) return {std::shared_ptr<void>(), local};  // A pointer that owns nothing.
  return std::make_shared<TensorParallelOperations>(*local, *parallel, tokens);
}

}  // namespace models
