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
  ResidualStream forward(ForwardPass& pass, const ResidualStream& hidden,
                         const ResidualStream& layer_input, const Extra&... extra) const {
    using enum ResidualSpec::Kind;
    const Operations& operations = pass.operations();
    const auto [residual, input] = read(operations, hidden, layer_input);
    const Branch branch = sublayer_.forward(pass, input, extra...);
    const Dropout dropout = pass.dropout(spec_.dropout, id_);
    if (output_norm_) {
      const ResidualStream output = branch.projection->add_to(residual.new_zeros(residual.sizes()),
                                                              pass, branch.activations, {});
      return {operations.sum({residual, output_norm_->of_sum(operations, output), dropout})};
    }
    ResidualStream sum = branch.projection->add_to(residual, pass, branch.activations, dropout);
    if (spec_.kind == kPostNorm) return {norm_.of_sum(operations, sum)};
    // In a parallel residual, the next layer reads the sum twice.
    if (spec_.kind == kParallel) return {operations.sum(sum)};
    return sum;
  }

 private:
  // The value of `hidden`, and the sublayer's input.
  Normalized read(const Operations& operations, const ResidualStream& hidden,
                  const ResidualStream& layer_input) const {
    using enum ResidualSpec::Kind;
    if (spec_.kind != kPostNorm && spec_.kind != kParallel) {
      return norm_.before_linear(operations, hidden);
    }
    const at::Tensor sum = operations.sum(hidden);
    return {sum,
            spec_.kind == kPostNorm ? sum : norm_.before_linear(operations, layer_input).output};
  }

  ResidualSpec spec_;
  uint64_t id_;
  Norm norm_;
  Sublayer sublayer_;
  std::optional<Norm> output_norm_;
};

}  // namespace models
