#include "models/components/head.hpp"

namespace models {

Head::Head(const Scope& stack, const HeadSpec& spec)
    : scale_(spec.scale), soft_cap_(spec.soft_cap) {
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
  const at::Tensor logits = operations.logits(transformed(operations, hidden), unembedding());
  return soft_cap_ > 0 ? logits.div(soft_cap_).tanh().mul(soft_cap_) : logits;
}

at::Tensor Head::log_probs(const Operations& operations, const at::Tensor& hidden,
                           const at::Tensor& labels) const {
  return operations.log_probs(transformed(operations, hidden), unembedding(), labels);
}

at::Tensor Head::loss(const Operations& operations, const at::Tensor& hidden,
                      const at::Tensor& labels, double smoothing, const at::Tensor& weights) const {
  return operations.loss(transformed(operations, hidden), unembedding(), labels, smoothing,
                         weights);
}

at::Tensor Head::transformed(const Operations& operations, const at::Tensor& hidden) const {
  at::Tensor result = hidden;
  if (transform_) {
    const at::Tensor activated =
        operations.activate(transform_->linear.forward(operations, hidden), transform_->activation);
    result = transform_->norm.forward(operations, activated.to(hidden.scalar_type()));
  }
  return scale_ == 1 ? result : result.mul(scale_);
}

}  // namespace models
