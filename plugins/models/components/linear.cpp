#include "models/components/linear.hpp"

#include <cmath>
#include <numeric>

namespace models {

Linear::Linear(const Scope& scope, const LinearSpec& spec)
    : role_(spec.role), lora_scale_(scope.model().lora.scale) {
  using enum LinearSpec::Role;
  const int64_t inputs = spec.inputs;
  const int64_t outputs = std::reduce(spec.outputs.begin(), spec.outputs.end());
  const auto shard_outputs = [&](th::Parameter& parameter) {
    if (role_ == kInput) parameter.sections = spec.outputs;
  };
  const auto shard_inputs = [&](th::Parameter& parameter) {
    if (role_ != kOutput) return;
    parameter.split_axis = 1;
    parameter.sections = {inputs};
  };

  const th::Init init = spec.init.value_or(role_ == kOutput ? scope.output_init(outputs, inputs)
                                                            : scope.matrix_init(outputs, inputs));
  th::Parameter weight = scope.describe("weight", {outputs, inputs}, TH_ROLE_WEIGHT, init);
  shard_outputs(weight);
  shard_inputs(weight);
  weight_ = scope.declare(weight);

  if (spec.bias) {
    const bool is_drawn = scope.model().init.scheme == InitSpec::Scheme::kFanIn;
    th::Parameter bias =
        scope.describe("bias", {outputs}, TH_ROLE_BIAS, is_drawn ? init : th::Init{});
    shard_outputs(bias);
    bias_ = scope.declare(bias);
  }

  if (scope.has_lora()) {
    const int64_t rank = scope.model().lora.rank;
    const th::Init uniform{TH_INIT_UNIFORM, 1 / std::sqrt(static_cast<double>(inputs))};
    th::Parameter a = scope.describe("lora_a", {rank, inputs}, TH_ROLE_WEIGHT, uniform);
    th::Parameter b = scope.describe("lora_b", {outputs, rank}, TH_ROLE_WEIGHT, {});
    a.is_frozen = b.is_frozen = false;
    shard_inputs(a);
    shard_outputs(b);
    lora_a_ = scope.declare(a);
    lora_b_ = scope.declare(b);
  }
}

at::Tensor Linear::forward(const Operations& operations, const at::Tensor& input) const {
  const Operations& own = role_ == LinearSpec::Role::kReplicated ? operations.local() : operations;
  at::Tensor output = own.linear(input, {*weight_, *bias_});
  if (!lora_a_->defined()) return output;
  return output.add(own.linear(low_rank(own, input), {*lora_b_, {}}));
}

at::Tensor Linear::add_to(const at::Tensor& residual, const Operations& operations,
                          const at::Tensor& input, const Dropout& dropout) const {
  at::Tensor sum = operations.add_linear(residual, input, {*weight_, *bias_}, dropout);
  if (!lora_a_->defined()) return sum;
  return operations.add_linear(sum, low_rank(operations, input), {*lora_b_, {}}, dropout);
}

at::Tensor Linear::low_rank(const Operations& operations, const at::Tensor& input) const {
  return operations.local().linear(input, {*lora_a_, {}}).mul(lora_scale_);
}

}  // namespace models
