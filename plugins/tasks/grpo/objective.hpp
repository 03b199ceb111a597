// PPO's clipped objective for each token, with an optional penalty for leaving a reference model.
#pragma once

#include <trainhost/task.hpp>

#include "tasks/library/logits.hpp"

namespace tasks::grpo {

// The columns that the loss reads at each label.
inline constexpr const char* kAdvantages = "advantages";
inline constexpr const char* kOldLogProbs = "old_log_probs";
inline constexpr const char* kReferenceLogProbs = "reference_log_probs";

struct Objective {
  double temperature;
  // The ratio to the sampling model's probability is clipped to [1 - clip_low, 1 + clip_high].
  double clip_low;
  double clip_high;
  // The weight of the KL penalty. With 0, the examples need no kReferenceLogProbs.
  double beta;
  // If not, the model is still the one that sampled, and the examples need no kOldLogProbs.
  bool has_old_log_probs;

  static void declare_measures(const th::TaskSetup& setup);
  // The sum over the chunk's tokens.
  th::Tensor loss(const th::Forward& forward, LabelChunk chunk) const;
};

}  // namespace tasks::grpo
