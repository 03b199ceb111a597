#include "models/components/linear.hpp"

#include <numeric>

namespace models {

Linear::Linear(const Scope& scope, const LinearSpec& spec) : role_(spec.role) {
  using enum LinearSpec::Role;
  const int64_t inputs = spec.inputs;
  const int64_t outputs = std::reduce(spec.outputs.begin(), spec.outputs.end());
  const auto shard_outputs = [&](th::Parameter& parameter) {
    if (role_ == kInput) parameter.sections = spec.outputs;
  };

  const th::Init init = spec.init.value_or(role_ == kOutput ? scope.output_init(outputs, inputs)
                                                            : scope.matrix_init(outputs, inputs));
  th::Parameter weight = scope.describe("weight", {outputs, inputs}, TH_ROLE_WEIGHT, init);
  shard_outputs(weight);
  if (role_ == kOutput) {
    weight.split_axis = 1;
    weight.sections = {inputs};
  }
  weight_ = scope.declare(weight);

  if (spec.bias) {
    const bool is_drawn = scope.model().init.scheme == InitSpec::Scheme::kFanIn;
    th::Parameter bias =
        scope.describe("bias", {outputs}, TH_ROLE_BIAS, is_drawn ? init : th::Init{});
    shard_outputs(bias);
    bias_ = scope.declare(bias);
  }

  lora_ = Lora(scope, weight);
}

at::Tensor Linear::forward(const ForwardPass& pass, const at::Tensor& input) const {
  return forward(pass.operations(), input, std::bind_front(&ForwardPass::dropout, &pass));
}

at::Tensor Linear::forward(const Operations& operations, const at::Tensor& input,
                           const Lora::DropoutOf& dropout_of) const {
  const Operations& own = role_ == LinearSpec::Role::kReplicated ? operations.local() : operations;
  const at::Tensor output = own.linear(input, {*weight_, *bias_});
  return lora_ ? lora_.add_to_output(output, own, input, dropout_of) : output;
}

ResidualStream Linear::add_to(const at::Tensor& residual, const ForwardPass& pass,
                              const at::Tensor& input, const Dropout& dropout) const {
  const Operations& operations = pass.operations();
  ResidualStream sum = operations.add_linear_lazily(residual, input, {*weight_, *bias_}, dropout);
  if (!lora_) return sum;
  return {lora_.add_to_sum(operations.sum(sum), operations, input,
                           std::bind_front(&ForwardPass::dropout, &pass), dropout)};
}

}  // namespace models
