// What a model's outputs may depend on. A training run shows none of these faults: its loss only
// falls faster, or it breaks later, on many ranks.
#pragma once

#include "host/model/predictor.hpp"

namespace trainhost::verify {

// Tries a model on made-up batches of each kind that it takes. Each check throws what it finds.
class ModelChecks {
 public:
  // It adds noise to the weights, since a path whose weights start at zero would hide its faults.
  explicit ModelChecks(Predictor& predictor);

  // The model takes batches that have only the usual columns. The other checks need that.
  void plain_batches() const;
  // A causal token's output does not depend on later tokens, nor on labels.
  void causality() const;
  // A sequence's outputs depend on no other sequence, but for its source.
  void isolation() const;
  // A block reads only the parameters that were declared for it.
  void blocks() const;

 private:
  std::vector<std::vector<Example>> batches() const;

  const Predictor& predictor_;
};

}  // namespace trainhost::verify
