#include "models/components/stack.hpp"

#include <trainhost/native.hpp>

namespace models {
namespace {

std::vector<std::unique_ptr<Layer>> layers_of(const Scope& stack, const StackSpec& spec) {
  std::vector<std::unique_ptr<Layer>> layers;
  for (int32_t i = 0; i < std::ssize(spec.layers); ++i) {
    const Scope scope = stack.in_block(stack.block() + 1 + i) / "layers" / std::to_string(i);
    const LayerSpec& layer = spec.layers[i];
    layers.push_back(layer.make ? layer.make(scope, layer)
                                : make_layer<TransformerLayer>(scope, layer));
  }
  return layers;
}

std::optional<Norm> final_norm_of(const Scope& stack, const StackSpec& spec) {
  if (!spec.final_norm) return std::nullopt;
  return Norm(stack / "final_norm", *spec.final_norm);
}

// A block hands on the hidden states, then any source. If the residual stream has a branch that is
// yet to be added, that comes last, and is the only one with 16 bits.
ResidualStream take_stream(std::vector<th::Tensor>& activations) {
  ResidualStream stream{th::unwrap(activations.at(0))};
  if (activations.size() > 1 && th::unwrap(activations.back()).element_size() == 2) {
    stream.branch = th::unwrap(activations.back());
    activations.pop_back();
  }
  return stream;
}

void put_stream(const ResidualStream& stream, const Operations& operations,
                std::vector<th::Tensor>& activations) {
  const bool can_wait =
      stream.branch.defined() && stream.branch.element_size() == 2 && !stream.dropout;
  activations[0] = th::wrap(can_wait ? stream.base : operations.sum(stream));
  if (can_wait) activations.push_back(th::wrap(stream.branch));
}

}  // namespace

Stack::Stack(const Scope& scope, const StackSpec& spec, int32_t head_block)
    : first_block_(scope.block()),
      last_block_(first_block_ + spec.block_count() - 1),
      id_(scope.id()),
      layer_drop_(spec.layer_drop),
      embedding_(scope, spec.embedding),
      layers_(layers_of(scope, spec)),
      final_norm_(final_norm_of(scope.in_block(last_block_), spec)),
      head_(scope.in_block(head_block), spec.head) {}

std::vector<th::Tensor> Stack::forward(int32_t block, ForwardPass& pass,
                                       std::vector<th::Tensor> inputs) const {
  if (block == first_block_) {
    inputs.insert(inputs.begin(), th::wrap(embedding_.forward(pass)));
  } else if (block == last_block_) {
    const Operations& operations = pass.operations();
    const ResidualStream stream = take_stream(inputs);
    const at::Tensor hidden =
        final_norm_ ? final_norm_->of_sum(operations, stream) : operations.sum(stream);
    inputs = {
        th::wrap(pass.feeds_head() ? pass.for_head(operations.gather_tokens(hidden)) : hidden)};
  } else if (const size_t layer = block - first_block_ - 1; !is_dropped(layer, pass)) {
    const ResidualStream stream = take_stream(inputs);
    const at::Tensor source = inputs.size() > 1 ? th::unwrap(inputs[1]) : at::Tensor();
    put_stream(layers_[layer]->forward(pass, stream, source), pass.operations(), inputs);
  }
  return inputs;
}

// LayerDrop. Each layer draws a number, and is skipped if that is below the rate and not among the
// `min_layers` highest.
bool Stack::is_dropped(size_t layer, const ForwardPass& pass) const {
  const std::optional<uint64_t> step_key = pass.step_key();
  if (!step_key) return false;
  const auto draw = [key = th_random(*step_key, id_)](size_t index) {
    return th_random_unit(key, index);
  };
  if (draw(layer) >= layer_drop_.rate) return false;
  int32_t higher = 0;
  for (size_t other = 0; other < layers_.size(); ++other) higher += draw(other) > draw(layer);
  return higher >= layer_drop_.min_layers;
}

}  // namespace models
