// The feed-forward sublayer: an up projection, an activation, and a down projection.
#pragma once

#include "models/components/residual.hpp"

namespace models {

class Mlp {
 public:
  Mlp(const Scope& scope, const MlpSpec& spec);

  Branch forward(ForwardPass& pass, const at::Tensor& input) const;

 private:
  Activation activation_;
  Linear up_, down_;
};

}  // namespace models
