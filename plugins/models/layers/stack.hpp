// An encoder or a decoder: embeddings, layers and a head.
#pragma once

#include <deque>

#include "models/layers/pass.hpp"
#include "models/layers/scope.hpp"

namespace models {

// The host binds parameters by their addresses, so neither class can move.
class Layer {
 public:
  Layer(const Scope& scope, bool shares_attention);
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;

  // `turns` is undefined without rotary positions.
  at::Tensor forward(Pass& pass, const at::Tensor& input, const at::Tensor& source,
                     const at::Tensor& turns) const;

 private:
  // What surrounds each sublayer.
  struct Residual {
    Affine norm;
    uint64_t site = 0;
  };

  const Architecture* form_;
  Residual around_attention_, around_cross_, around_mlp_;
  Attention attention_, cross_;
  Linear up_, down_;
};

class Stack {
 public:
  explicit Stack(const StackPlan& plan);
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  // The embeddings, each layer, and the final norm.
  static int32_t block_count(int32_t layers) { return layers == 0 ? 0 : layers + 2; }

  // Puts the tables that are not parameters on the parameters' device.
  void bind();

  // Blocks are counted through the whole model.
  bool has(int32_t block) const { return block >= first_block_ && block <= last_block(); }
  int32_t last_block() const { return first_block_ + static_cast<int32_t>(layers_.size()) + 1; }

  // A block hands on its hidden states, then the encoder's output if a later block attends to it.
  std::vector<th::Tensor> forward(int32_t block, Pass& pass, std::vector<th::Tensor> inputs) const;

  const Affine& head() const { return head_; }
  // What the head's matrix takes, for some rows of the hidden states.
  at::Tensor head_input(const Operations& operations, const at::Tensor& hidden) const;

 private:
  at::Tensor embed(Pass& pass) const;
  bool is_dropped(size_t layer, const Pass& pass) const;

  const Architecture* form_;
  int32_t first_block_;
  uint64_t site_;
  // Only `tokens_` is always defined.
  at::Tensor tokens_, positions_, languages_, spans_, types_, turns_;
  Affine embedding_norm_;
  std::deque<Layer> layers_;
  Affine final_norm_;
  Affine transform_, transform_norm_, head_;
};

}  // namespace models
