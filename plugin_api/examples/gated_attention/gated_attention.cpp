// A decoder with a new kind of layer: a sigmoid gate scales each channel of the attention's output.
// The rest comes from trainhost::models, including the KV cache, LoRA, tensor and context
// parallelism, and starting from a pretrained model.
//
//   cmake -B build && cmake --build build
//
//   [model]
//   plugin = "build/model/gated_attention.so"
//   init = "hf:HuggingFaceTB/SmolLM2-135M"
//   lora_rank = 8
#include <models/components/layer.hpp>
#include <models/model.hpp>

namespace {

using models::ForwardPass;
using models::ResidualStream;
using models::Scope;

class GatedAttention {
 public:
  GatedAttention(const Scope& scope, const models::AttentionSpec& spec)
      : attention_(scope, spec),
        gate_(scope / "gate", {.inputs = scope.model().width,
                               .outputs = {spec.heads.width()},
                               .bias = false,
                               .init = th::Init{TH_INIT_CONSTANT, 0}}) {}

  models::Branch forward(ForwardPass& pass, const at::Tensor& input) const {
    // 2 * sigmoid(0) is 1, so a new gate leaves a pretrained model's output as it is.
    const at::Tensor gate = gate_.forward(pass, input).sigmoid().mul(2);
    models::Branch branch = attention_.forward(pass, input);
    branch.activations = branch.activations.mul(gate);
    return branch;
  }

 private:
  models::Attention attention_;
  models::Linear gate_;
};

// The sublayers keep the names "attention" and "mlp", by which a warm start finds their weights and
// `lora_targets` selects them.
class GatedLayer : public models::Layer {
 public:
  GatedLayer(const Scope& scope, const models::LayerSpec& spec)
      : attention_(scope, "attention", spec.residual, spec.attention),
        mlp_(scope, "mlp", spec.residual, spec.mlp) {}

  ResidualStream forward(ForwardPass& pass, const ResidualStream& input,
                         const at::Tensor& /*source*/) const override {
    const ResidualStream hidden = attention_.forward(pass, input, input);
    return mlp_.forward(pass, hidden, input);
  }

 private:
  models::Residual<GatedAttention> attention_;
  models::Residual<models::Mlp> mlp_;
};

void use_gated_layers(const th::Host& host, models::ModelSpec& spec) {
  if (!spec.decoder) return;
  std::vector<models::LayerSpec>& layers = spec.decoder->layers;
  for (auto i = host.get<size_t>("first_gated_layer"); i < layers.size(); ++i) {
    layers[i].make = models::make_layer<GatedLayer>;
  }
}

}  // namespace

TH_EXPORT(models::model_plugin(
    models::Sides::kDecoder,
    {
        .name = "gated_attention",
        .summary = "A decoder-only transformer with a gate on the output of attention",
        .options = {th::option("first_gated_layer", TH_OPTION_INT, "0",
                               "The layers before this one have no gate", "[0, 4096]")},
    },
    use_gated_layers))
