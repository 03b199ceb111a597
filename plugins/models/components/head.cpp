#include "models/components/head.hpp"

namespace models {

Head::Head(const Scope& stack, const HeadSpec& spec) {
  if (spec.transform) {
    const int64_t width = stack.model().width;
    const LinearSpec square{.inputs = width,
                            .outputs = {width},
                            .bias = spec.transform->bias,
                            .role = LinearSpec::Role::kReplicated};
    transform_ = Transform{Linear(stack / "head_transform", square), spec.transform->activation,
                           Norm(stack / "head_norm", spec.transform->norm)};
  }
  const Scope scope = stack / "head";
  const auto declare_by_token = [&](th::Parameter parameter) {
    parameter.rows = TH_ROWS_TOKENS;
    parameter.sections = {scope.vocab_size()};
    return scope.declare(parameter);
  };
  weight_ = declare_by_token(scope.describe_unembedding(spec.tied));
  if (spec.bias) {
    bias_ = declare_by_token(scope.describe("bias", {scope.vocab_size()}, TH_ROLE_BIAS, {}));
  }
}

at::Tensor Head::logits(const Operations& operations, const at::Tensor& hidden) const {
  return operations.logits(transformed(operations, hidden), {*weight_, *bias_});
}

at::Tensor Head::log_probs(const Operations& operations, const at::Tensor& hidden,
                           const at::Tensor& labels) const {
  return operations.log_probs(transformed(operations, hidden), {*weight_, *bias_}, labels);
}

at::Tensor Head::loss(const Operations& operations, const at::Tensor& hidden,
                      const at::Tensor& labels, double smoothing, double scale) const {
  return operations.loss(transformed(operations, hidden), {*weight_, *bias_}, labels, smoothing,
                         scale);
}

at::Tensor Head::transformed(const Operations& operations, const at::Tensor& hidden) const {
  if (!transform_) return hidden;
  const at::Tensor activated =
      operations.activate(transform_->linear.forward(operations, hidden), transform_->activation);
  return transform_->norm.forward(operations, activated.to(hidden.scalar_type()));
}

}  // namespace models
