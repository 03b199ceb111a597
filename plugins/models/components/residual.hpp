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
  // The parameters' names start with `name` for the sublayer, and with `name`_norm and
  // `name`_output_norm for its norms.
  template <class Spec>
  Residual(const Scope& layer, const std::string& name, const ResidualSpec& spec,
           const Spec& sublayer)
      : spec_(spec),
        id_((layer / (name + "_norm")).id()),
        norm_(layer / (name + "_norm"), spec.norm),
        sublayer_(layer / name, sublayer) {
    if (spec.kind == ResidualSpec::Kind::kSandwich) {
      output_norm_.emplace(layer / (name + "_output_norm"), spec.norm);
    }
  }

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
    const Dropout dropout = pass.dropout(spec_.dropout, id_);
    if (output_norm_) {
      const at::Tensor output =
          branch.projection->add_to(hidden.new_zeros(hidden.sizes()), pass, branch.activations, {});
      return hidden.add(operations.drop(output_norm_->forward(operations, output), dropout));
    }
    const at::Tensor sum = branch.projection->add_to(hidden, pass, branch.activations, dropout);
    return post_norm ? norm_.forward(operations, sum) : sum;
  }

 private:
  ResidualSpec spec_;
  uint64_t id_;
  Norm norm_;
  Sublayer sublayer_;
  std::optional<Norm> output_norm_;
};

}  // namespace models
