// The feed-forward sublayer: an up projection, an activation, and a down projection.
#pragma once

#include "models/components/residual.hpp"

namespace models {

class Mlp {
 public:
  Mlp(const Scope& scope, const MlpSpec& spec);

  Branch forward(ForwardPass& pass, const at::Tensor& input) const;

 private:
  MlpSpec spec_;
  uint64_t id_;
  // Under tensor parallelism, the index of this rank's first hidden channel.
  int64_t first_channel_;
  Linear up_, down_;
};

}  // namespace models
