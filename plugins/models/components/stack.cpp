#include "models/components/stack.hpp"

#include <trainhost/native.hpp>

namespace models {
namespace {

Scope scope_of_layer(const Scope& stack, int32_t layer) {
  return stack.in_block(stack.block() + 1 + layer) / "layers" / std::to_string(layer);
}

std::vector<std::unique_ptr<Layer>> layers_of(const Scope& stack, const StackSpec& spec) {
  std::vector<std::unique_ptr<Layer>> layers;
  for (int32_t i = 0; i < std::ssize(spec.layers); ++i) {
    const Scope scope = scope_of_layer(stack, i);
    const LayerSpec& layer = spec.layers[i];
    layers.push_back(layer.make ? layer.make(scope, layer)
                                : make_layer<TransformerLayer>(scope, layer));
  }
  return layers;
}

std::vector<TensorSlot> shortcuts_of(const Scope& stack, const StackSpec& spec) {
  std::vector<TensorSlot> gates;
  for (int32_t i = 0; spec.embedding_shortcuts && i < std::ssize(spec.layers); ++i) {
    const Scope scope = scope_of_layer(stack, i) / "shortcut";
    gates.push_back(
        scope.declare(scope.describe("weight", {scope.model().width}, TH_ROLE_GAIN, {})));
  }
  return gates;
}

std::optional<Norm> final_norm_of(const Scope& stack, const StackSpec& spec) {
  if (!spec.final_norm) return std::nullopt;
  return Norm(stack / "final_norm", *spec.final_norm);
}

// If the residual stream has a branch that is yet to be added, that is the last of a block's
// activations, and the only one with 16 bits.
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
      shortcuts_(shortcuts_of(scope, spec)),
      final_norm_(final_norm_of(scope.in_block(last_block_), spec)),
      head_(scope.in_block(head_block), spec.head) {}

std::vector<th::Tensor> Stack::forward(int32_t block, ForwardPass& pass,
                                       std::vector<th::Tensor> inputs) const {
  if (block == first_block_) {
    inputs.insert(inputs.begin(), shortcuts_.empty() ? 1 : 2, th::wrap(embedding_.forward(pass)));
  } else if (block == last_block_) {
    const Operations& operations = pass.operations();
    const ResidualStream stream = take_stream(inputs);
    const at::Tensor hidden =
        final_norm_ ? final_norm_->of_sum(operations, stream) : operations.sum(stream);
    inputs = {
        th::wrap(pass.feeds_head() ? pass.for_head(operations.gather_tokens(hidden)) : hidden)};
  } else if (const size_t layer = block - first_block_ - 1; !is_dropped(layer, pass)) {
    forward_layer(layer, pass, inputs);
  }
  return inputs;
}

void Stack::forward_layer(size_t layer, ForwardPass& pass,
                          std::vector<th::Tensor>& activations) const {
  ResidualStream stream = take_stream(activations);
  size_t next = 1;
  if (!shortcuts_.empty()) {
    stream.base = stream.base.addcmul(th::unwrap(activations.at(next++)), *shortcuts_[layer]);
  }
  const at::Tensor source =
      next < activations.size() ? th::unwrap(activations[next]) : at::Tensor();
  put_stream(layers_[layer]->forward(pass, stream, source), pass.operations(), activations);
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
