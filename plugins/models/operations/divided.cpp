#include "models/operations/divided.hpp"

#include <ATen/core/grad_mode.h>

#include "models/operations/head.hpp"
#include "models/operations/tensors.hpp"

namespace models {
namespace {

// Every rank records the same graph, even one with no token, so that all meet in backward.
class DividedOperations : public Operations {
 public:
  DividedOperations(const Operations& inner, const Division& division, int64_t tokens)
      : inner_(&inner), division_(division), tokens_(tokens), own_(ranks().part_of(tokens)) {}

  at::Tensor embed(const std::vector<Lookup>& lookups) const override {
    const auto& [table, indices, scale] = lookups.front();
    const at::Tensor shifted = indices.sub(ranks().part_of(division_.vocabulary).first);
    const at::Tensor clamped = shifted.clamp(0, table.size(0) - 1);
    at::Tensor sum = ranks().sum_part(
        inner_->embed({{table, clamped, scale}}).mul(shifted.eq(clamped).unsqueeze(1)));
    std::vector<Lookup> others(lookups.begin() + 1, lookups.end());
    for (Lookup& lookup : others) lookup.indices = rows_of(lookup.indices, own_);
    return others.empty() ? sum : sum.add(inner_->embed(others));
  }

  // It keeps only its own tokens, and gathers the others again in backward.
  at::Tensor linear(const at::Tensor& input, const Affine& map) const override {
    const at::Tensor part = input.to(map.weight.scalar_type());
    at::Tensor output;
    {
      const at::NoGradGuard no_gradients;
      output = inner_->linear(join(part), map);
    }
    return with_backward(
        output, {part, map.weight, map.bias},
        [part, map, inner = inner_, ranks = ranks(), tokens = tokens_](const at::Tensor& incoming) {
          const at::Tensor whole = ranks.gather(part, tokens).detach();
          Gradients gradients =
              inner->linear_backward(whole.requires_grad_(part.requires_grad()), map, incoming);
          if (gradients[0].defined()) gradients[0] = ranks.sum_part(gradients[0]);
          return gradients;
        });
  }

  Gradients linear_backward(const at::Tensor& input, const Affine& map,
                            const at::Tensor& incoming) const override {
    return inner_->linear_backward(input, map, incoming);
  }

  at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input, const Affine& map,
                        const Dropout& dropout) const override {
    at::Tensor output = widened(ranks().sum_part(inner_->linear(input, {map.weight, {}})));
    if (map.bias.defined()) output = output.add(map.bias);
    return residual.add(drop(output, dropout));
  }

  at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const override {
    if (!dropout) return input;
    const auto first = dropout.seeds.begin() + own_.first;
    return inner_->drop(input, {dropout.rate, {first, first + own_.count}});
  }

  at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                       const NormForm& form) const override {
    return inner_->normalize(input, affine, form);
  }

  at::Tensor activate(const at::Tensor& input, Activation activation) const override {
    return inner_->activate(input, activation);
  }

  at::Tensor rotate(const at::Tensor& projected, const Heads& heads, const at::Tensor& turns,
                    const at::Tensor& positions) const override {
    return inner_->rotate(projected, heads, turns, positions);
  }

  at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values, const Heads& heads,
                    const std::shared_ptr<const PackedVisibility>& visibility,
                    const Dropout& dropout) const override {
    return inner_->attend(projected, keys_values, heads, visibility, dropout);
  }

  at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                           const Heads& heads, const CacheRows& seen) const override {
    return inner_->attend_cached(projected, keys_values, heads, seen);
  }

  const Operations& undivided() const override { return *inner_; }

  at::Tensor join(const at::Tensor& hidden) const override {
    return ranks().gather(hidden, tokens_);
  }

  at::Tensor logits(const at::Tensor& hidden, const Affine& head) const override {
    return ranks().gather(inner_->logits(hidden, head).t(), division_.vocabulary).t().contiguous();
  }

  at::Tensor log_probs(const at::Tensor& hidden, const Affine& head,
                       const at::Tensor& labels) const override {
    return chunked_log_probs(hidden, head, labels, division_);
  }

  at::Tensor loss(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                  double smoothing, double scale) const override {
    return chunked_loss(hidden, head, labels, smoothing, scale, division_);
  }

 private:
  const Ranks& ranks() const { return division_.ranks; }

  const Operations* inner_;
  Division division_;
  int64_t tokens_;
  TokenRange own_;
};

}  // namespace

std::shared_ptr<const Operations> Backend::for_tokens(int64_t tokens) const {
  if (!division) return {std::shared_ptr<void>(), undivided};  // It owns nothing.
  return std::make_shared<DividedOperations>(*undivided, *division, tokens);
}

}  // namespace models
