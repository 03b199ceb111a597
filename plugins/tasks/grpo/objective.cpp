#include "tasks/grpo/objective.hpp"

namespace tasks::grpo {

void Objective::declare_measures(const th::TaskSetup& setup) {
  setup.add_measure("kl", false);
  setup.add_measure("clipped", false);
}

th::Tensor Objective::loss(const th::Forward& forward, LabelChunk chunk) const {
  const auto column = [&](const char* name) { return chunk.of(labelled_column(forward, name)); };
  const auto tokens = static_cast<double>(chunk.size);
  const th::Tensor log_probs =
      at_labels(log_softmax_of(forward, chunk, temperature), forward, chunk);
  const th::Tensor old = has_old_log_probs ? column(kOldLogProbs) : log_probs.call("detach");
  const th::Tensor ratios = log_probs.call("sub.Tensor", old).call("exp");

  const th::Tensor advantages = column(kAdvantages);
  const th::Tensor gains = ratios.call("mul.Tensor", advantages);
  const th::Tensor clipped_gains =
      ratios.call("clamp", 1 - clip_low, 1 + clip_high).call("mul.Tensor", advantages);
  if (has_old_log_probs) {
    forward.measure("clipped", clipped_gains.call("lt.Tensor", gains).call("sum"), tokens);
  }
  th::Tensor loss = th::call("minimum", gains, clipped_gains).call("sum").call("neg");
  if (beta == 0) return loss;

  // Schulman's estimator k3. Weighting it by the ratio makes its gradient that of the true KL.
  const th::Tensor gaps = column(kReferenceLogProbs).call("sub.Tensor", log_probs);
  const th::Tensor kl =
      gaps.call("expm1").call("sub.Tensor", gaps).call("mul.Tensor", ratios).call("sum");
  forward.measure("kl", kl, tokens);
  return loss.call("add.Tensor", kl, th::keyword("alpha", beta));
}

}  // namespace tasks::grpo
