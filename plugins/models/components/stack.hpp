// An encoder or a decoder: an embedding, layers, a final norm and a head.
#pragma once

#include "models/components/embedding.hpp"
#include "models/components/head.hpp"
#include "models/components/layer.hpp"

namespace models {

// Blocks are numbered through the whole model.
class Stack {
 public:
  // The stack starts in the scope's block. Its head belongs to `head_block`, the model's last.
  Stack(const Scope& scope, const StackSpec& spec, int32_t head_block);

  bool has_block(int32_t block) const { return block >= first_block_ && block <= last_block_; }

  // A block's inputs and outputs are the hidden states, then the embedding's output if there are
  // shortcuts from it, then the encoder's output if a later block attends to it.
  std::vector<th::Tensor> forward(int32_t block, ForwardPass& pass,
                                  std::vector<th::Tensor> inputs) const;

  const Head& head() const { return head_; }

 private:
  void forward_layer(size_t layer, ForwardPass& pass, std::vector<th::Tensor>& activations) const;
  bool is_dropped(size_t layer, const ForwardPass& pass) const;

  int32_t first_block_, last_block_;
  uint64_t id_;
  LayerDropSpec layer_drop_;
  // The components declare their parameters in this order.
  Embedding embedding_;
  std::vector<std::unique_ptr<Layer>> layers_;
  // Each layer's gate for the embedding's output, or none.
  std::vector<TensorSlot> shortcuts_;
  std::optional<Norm> final_norm_;
  Head head_;
};

}  // namespace models
