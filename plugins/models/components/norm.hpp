// LayerNorm or RMSNorm over each row.
#pragma once

#include "models/components/scope.hpp"
#include "models/operations/operations.hpp"

namespace models {

class Norm {
 public:
  Norm(const Scope& scope, const NormSpec& spec) : Norm(scope, spec, scope.model().width) {}

  Norm(const Scope& scope, const NormSpec& spec, int64_t channels)
      : normalization_(spec.normalization), store_(&scope.store()) {
    const th::Shape shape{channels};
    weight_ = scope.declare(scope.describe("weight", shape, TH_ROLE_GAIN, {TH_INIT_CONSTANT, 1}));
    if (spec.bias) bias_ = scope.declare(scope.describe("bias", shape, TH_ROLE_BIAS, {}));
  }

  at::Tensor forward(const Operations& operations, const at::Tensor& input) const {
    return operations.normalize(input, {*weight_, *bias_}, normalization_);
  }

  // The stream's value, and its norm for a sublayer's linear layers to read. Those would round it
  // to their own dtype, so the operations may do that at once if it is the gain's.
  Normalized before_linear(const Operations& operations, const ResidualStream& stream) const {
    return operations.add_normalize(stream, {*weight_, *bias_}, normalization_,
                                    store_->has_one_dtype());
  }

  at::Tensor of_sum(const Operations& operations, const ResidualStream& stream) const {
    return operations.add_normalize(stream, {*weight_, *bias_}, normalization_, false).output;
  }

 private:
  Normalization normalization_;
  const ParameterStore* store_;
  TensorSlot weight_, bias_;
};

}  // namespace models
