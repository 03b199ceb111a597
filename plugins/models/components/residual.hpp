// A sublayer with its norm, dropout and residual connection.
#pragma once

#include "models/components/forward_pass.hpp"
#include "models/components/linear.hpp"
#include "models/components/norm.hpp"

namespace models {

// A sublayer's result before its output projection. Residual applies the projection, because the
// operations fuse it with dropout and the residual sum.
struct Branch {
  at::Tensor activations;
  const Linear* projection;
};

// A Sublayer is built from a Scope and a spec, and has the method
// `Branch forward(ForwardPass&, const at::Tensor& input, ...) const`.
template <class Sublayer>
class Residual {
 public:
  // The parameters' names start with `name` for the sublayer, and with `name`_norm for its norm.
  template <class Spec>
  Residual(const Scope& layer, const std::string& name, const ResidualSpec& spec,
           const Spec& sublayer)
      : spec_(spec),
        id_((layer / (name + "_norm")).id()),
        norm_(layer / (name + "_norm"), spec.norm),
        sublayer_(layer / name, sublayer) {}

  // Returns `hidden` plus the sublayer's output. In a parallel residual, the sublayer reads
  // `layer_input` in place of `hidden`. Any further arguments go to the sublayer.
  template <class... Extra>
  at::Tensor forward(ForwardPass& pass, const at::Tensor& hidden, const at::Tensor& layer_input,
                     const Extra&... extra) const {
    const Operations& operations = pass.operations();
    const bool post_norm = spec_.kind == ResidualSpec::Kind::kPostNorm;
    const at::Tensor& input = spec_.kind == ResidualSpec::Kind::kParallel ? layer_input : hidden;
    const Branch branch =
        sublayer_.forward(pass, post_norm ? input : norm_.forward(operations, input), extra...);
    const at::Tensor sum = branch.projection->add_to(hidden, operations, branch.activations,
                                                     pass.dropout(spec_.dropout, id_));
    return post_norm ? norm_.forward(operations, sum) : sum;
  }

 private:
  ResidualSpec spec_;
  uint64_t id_;
  Norm norm_;
  Sublayer sublayer_;
};

}  // namespace models
