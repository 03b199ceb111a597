#pragma once

#include "host/model/model.hpp"

namespace trainhost {

// Drives a model's blocks without gradients, wherever on the mesh their weights lie.
//
// Ranks that share an example make the same calls. Under ZeRO-3 every rank is needed for the
// weights, so before each forward pass the ranks all-reduce whether any has work. A rank without
// work only gathers weights, so that all ranks call the same collectives.
class BlockRunner {
 public:
  using RunBlock = std::function<Activations(int32_t block, const Activations& inputs)>;

  BlockRunner(const Model& model, const Parameters& parameters);

  const Model& model() const { return model_; }
  const Mesh& mesh() const { return parameters_.mesh(); }

  // All ranks call this around work in which they may make different numbers of passes. It returns
  // when all have finished, or is interrupted on all that depend on each other.
  void in_lockstep(const std::function<void()>& work) const;

  // The hidden states of `rows` tokens, on the last stage. It may be interrupted.
  th::Tensor forward(int64_t rows, const RunBlock& run) const;
  // Has the last stage compute a result of the head, and gives it to all.
  th::Tensor from_head(const th::Shape& shape, th_dtype dtype,
                       const std::function<th::Tensor()>& compute) const;

  // Visits some of this stage's blocks, each while its weights are gathered.
  void for_each_block(std::span<const int32_t> blocks,
                      const std::function<void(int32_t)>& visit) const;
  const std::vector<int32_t>& own_blocks() const { return own_blocks_; }
  const PipelineLink& forward_link() const { return forward_link_; }

 private:
  bool any_rank_has_work(bool has_one) const;

  const Model& model_;
  const Parameters& parameters_;
  std::vector<int32_t> own_blocks_;
  PipelineLink forward_link_;
  mutable bool is_interrupt_shared_ = false;
};

}  // namespace trainhost
