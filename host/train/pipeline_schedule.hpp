#pragma once

#include "host/task/task_batch.hpp"
#include "host/train/cuda_graphs.hpp"
#include "host/train/gradients.hpp"

namespace trainhost {

// Runs an update's micro-batches forward and backward through this rank's blocks. Each block has an
// autograd graph of its own, so that it can be recomputed, sent to the next stage, or have its
// gradients reduced as soon as they are complete.
class PipelineSchedule {
 public:
  PipelineSchedule(const Config& config, const Predictor& predictor, Gradients& gradients);

  // Accumulates the gradients of the batches' weighted mean losses, times `loss_scale`.
  // `most_micro_batches` is the largest number that any rank has.
  Losses forward_backward(std::span<const TaskBatch> batches, size_t most_micro_batches,
                          double loss_scale);

 private:
  // What a block's backward pass needs. If it is to be recomputed, that is only its inputs.
  struct BlockActivations {
    Activations inputs;
    Activations outputs{};
  };
  // A micro-batch between its forward and its backward pass.
  struct InFlight {
    MicroBatch micro;
    std::vector<BlockActivations> blocks{};
    Work sending{};
  };

  // Returns each micro-batch's loss, where this rank computes it.
  std::vector<th::Tensor> run(std::span<const MicroBatch> batches);
  InFlight forward(const MicroBatch& micro) const;
  th::Tensor backward(InFlight flight, bool is_last_micro_batch);
  // Returns the loss, and sets the gradients of the last block's outputs.
  th::Tensor run_head(const InFlight& flight, Activations& gradients) const;
  bool recomputes(int32_t block) const;

  const BlockRunner& block_runner_;
  const Mesh& mesh_;
  Gradients& gradients_;
  bool recomputes_;
  // How many forward passes may be ahead of the backward ones.
  size_t warmup_micro_batches_;
  std::vector<int32_t> trained_blocks_from_last_;
  PipelineLink backward_link_;
  Work sending_back_;
  std::optional<CudaGraphCache> cuda_graphs_;
};

}  // namespace trainhost
