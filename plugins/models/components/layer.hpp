// One layer of an encoder or a decoder.
#pragma once

#include "models/components/attention.hpp"
#include "models/components/mlp.hpp"

namespace models {

// A layer declares its parameters in its constructor. It must let tokens interact only through
// ForwardPass's attention, because a pass may hold only some of a sequence's tokens.
class Layer {
 public:
  Layer() = default;
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  // `input` and the result are [tokens, width]: Operations::sum gives a stream's value, and
  // `{tensor}` is a stream. `source` is as in CrossAttention.
  virtual ResidualStream forward(ForwardPass& pass, const ResidualStream& input,
                                 const at::Tensor& source) const = 0;
};

// A value for LayerSpec::make.
template <class Class>
std::unique_ptr<Layer> make_layer(const Scope& scope, const LayerSpec& spec) {
  return std::make_unique<Class>(scope, spec);
}

// Self-attention, then cross-attention if there is a source, then the MLP.
class TransformerLayer : public Layer {
 public:
  TransformerLayer(const Scope& scope, const LayerSpec& spec);

  ResidualStream forward(ForwardPass& pass, const ResidualStream& input,
                         const at::Tensor& source) const override;

 private:
  Residual<Attention> attention_;
  std::optional<Residual<CrossAttention>> cross_attention_;
  Residual<Mlp> mlp_;
};

}  // namespace models
