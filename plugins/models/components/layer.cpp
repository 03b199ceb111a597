#include "models/components/layer.hpp"

namespace models {
namespace {

std::optional<Residual<CrossAttention>> cross_attention_of(const Scope& scope,
                                                           const LayerSpec& spec) {
  if (!spec.cross_attention) return std::nullopt;
  return Residual<CrossAttention>(scope, "cross", spec.residual, *spec.cross_attention);
}

}  // namespace

TransformerLayer::TransformerLayer(const Scope& scope, const LayerSpec& spec)
    : attention_(scope, "attention", spec.residual, spec.attention),
      cross_attention_(cross_attention_of(scope, spec)),
      mlp_(scope, "mlp", spec.residual, spec.mlp) {}

ResidualStream TransformerLayer::forward(ForwardPass& pass, const ResidualStream& input,
                                         const at::Tensor& source) const {
  ResidualStream hidden = attention_.forward(pass, input, input);
  if (cross_attention_ && pass.has_source()) {
    hidden = cross_attention_->forward(pass, hidden, input, source);
  }
  return mlp_.forward(pass, hidden, input);
}

}  // namespace models
