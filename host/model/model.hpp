#pragma once

#include <trainhost/adapters.h>

#include "host/config/plugin.hpp"
#include "host/model/batch.hpp"
#include "host/model/parameters.hpp"
#include "host/parallel/group_adapter.hpp"
#include "host/parallel/pipeline_link.hpp"

namespace trainhost {

// The model plugin, with fallbacks for its optional functions, and checks of its results.
class Model {
 public:
  Model(const Section& section, Parameters& parameters);

  const Plugin<th_model>& plugin() const { return plugin_; }
  const ModelConfig& config() const { return config_; }
  const th_model_info& info() const { return info_; }
  int32_t vocab_size() const { return vocab_size_; }

  std::optional<th_adapters> adapters() const {
    return plugin_.extension<th_adapters>(TH_ADAPTERS);
  }
  // The adapters of a [model] table, in words. Empty if it has none.
  std::string describe_adapters(const Json& options) const;
  bool has_adapters() const { return !describe_adapters(plugin_.section().to_json()).empty(); }

  // Turns on tensor or context parallelism, before `declare`. False if the model lacks the table
  // `id`.
  bool divide(const char* id, const Group& group);
  void declare(int32_t vocab_size, const std::vector<std::string>& languages, bool widens_bf16);
  void bind() const;
  void weights_changed() const;

  bool has_feature(uint32_t feature) const { return (info_.features & feature) != 0; }

  // How passes that do not train round the weights. It refuses what the plugin cannot do.
  void quantize(th_quantization quantization) const;
  th_quantization quantization() const { return quantization_; }

  bool can_skip_adapters() const { return plugin_.table().use_adapters != nullptr; }
  void use_adapters(bool is_on) const {
    plugin_.call("use_adapters", plugin_.table().use_adapters, is_on ? 1 : 0);
  }

  Activations forward(int32_t block, const Batch& batch, const Activations& inputs) const {
    return run_block(inputs, plugin_.table().forward, block, &batch.abi());
  }
  // Calls a function that takes a block's inputs and outputs after these arguments.
  template <class Function, class... Arguments>
  Activations run_block(const Activations& inputs, Function function,
                        Arguments... arguments) const {
    th_activations given{.count = inputs.size()};
    std::ranges::transform(inputs, std::begin(given.tensors), &th::Tensor::get);
    th_activations made{};
    plugin_.call("forward", function, arguments..., &given, &made);
    Activations outputs;
    for (th_tensor* handle : std::span(made.tensors).first(made.count)) {
      outputs.push_back(th::Tensor::adopt(handle));
    }
    return outputs;
  }
  // The hidden states, from the last block's outputs.
  th::Tensor hidden_in(const Activations& outputs, int64_t rows) const;

  th::Tensor logits(const Batch& batch, const th::Tensor& hidden) const;
  th::Tensor log_probs(const Batch& batch, const th::Tensor& hidden,
                       const th::Tensor& labels) const;
  // `scale` times the summed cross-entropy. Run backward from it, once.
  th::Tensor loss(const Batch& batch, const th::Tensor& hidden, const th::Tensor& labels,
                  double smoothing, double scale) const;

  // The FLOPs of training on the batch, or 0 if the plugin cannot tell.
  double flops(const Batch& batch) const;

  // Blames the plugin's `call` unless it gave a tensor of this shape.
  th::Tensor expect(const char* call, th::Tensor given, const th::Shape& shape) const;

 private:
  std::deque<GroupAdapter> groups_;  // First, so that they outlive the plugin.
  Plugin<th_model> plugin_;
  ModelConfig config_;
  bool is_fully_sharded_;
  Parameters::Group parameters_;
  th_model_info info_ = th::sized<th_model_info>();
  int32_t vocab_size_ = 0;
  mutable th_quantization quantization_ = TH_QUANTIZE_NONE;
};

}  // namespace trainhost
