#pragma once

#include "host/train/assembly.hpp"
#include "host/train/gradients.hpp"
#include "host/train/replays.hpp"

namespace trainhost {

// Runs an update's micro-batches forward and backward through this rank's blocks. Each block has a
// graph of its own, so that it can be recomputed, sent to the next stage, or have its gradients
// reduced as soon as they are complete.
class Passes {
 public:
  Passes(const Assembly& assembly, Gradients& gradients);

  // Adds the gradients of their scaled losses, and returns those losses where this rank has them.
  std::vector<th::Tensor> run(std::span<const MicroBatch> batches);

 private:
  // What a block's backward pass needs. If it is to be recomputed, that is only its inputs.
  struct Leg {
    Activations inputs;
    Activations outputs{};
  };
  // A micro-batch between its forward and its backward pass.
  struct Trip {
    MicroBatch micro;
    std::vector<Leg> legs{};
    Work sending{};
  };

  Trip forward(const MicroBatch& micro) const;
  th::Tensor backward(Trip trip, bool is_last_pass);
  // Returns the loss, and sets the gradients of the last block's outputs.
  th::Tensor run_head(const Trip& trip, Activations& gradients) const;
  bool recomputes(int32_t block) const;

  const Chain& chain_;
  const Mesh& mesh_;
  Gradients& gradients_;
  bool recomputes_;
  // How many forward passes may be ahead of the backward ones.
  size_t lead_;
  std::vector<int32_t> trained_blocks_from_last_;
  Pipe backward_pipe_;
  Work sending_back_;
  std::optional<Replays> replays_;
};

}  // namespace trainhost
