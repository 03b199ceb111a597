// The encodings of positions. A table of sines and cosines has a row for every position in the
// context, and is computed once for the whole model.
#pragma once

#include "models/components/scope.hpp"

namespace models {

// A row has the model's width: all sines and then all cosines, or each sine before its cosine.
TensorSlot sinusoidal_table(const Scope& scope, const EmbeddingSpec& spec);

// A row has the cosines of all the pairs, and then their sines.
TensorSlot rope_cache(const Scope& scope, const RotarySpec& spec);

// One layer's use of the stack's relative position bias.
class PositionBias {
 public:
  PositionBias(const Scope& scope, const PositionBiasSpec& spec, const Heads& heads);

  // As Scoring::bias, for this rank's heads.
  at::Tensor forward() const;

 private:
  Heads local_heads_;
  // [buckets, heads], and the bucket of each distance.
  TensorSlot table_, buckets_;
};

}  // namespace models
