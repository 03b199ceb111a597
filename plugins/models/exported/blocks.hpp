// Cuts a graph into the host's chain of blocks: at its numbered modules, and before its head.
#pragma once

#include "models/exported/graph.hpp"

namespace exported {

struct Block {
  struct Call {
    const Node* node;
    // The values that no later call needs.
    std::vector<ValueId> freed{};
  };

  // What depends on no parameter, such as a mask, is computed again in each block that needs it.
  std::vector<Call> calls;
  // Those of the block before it, and its own. Each is [batch, time, ...].
  std::vector<ValueId> inputs, outputs;
  // The parameters, buffers and constants that it reads, as indices into Graph::state.
  std::vector<size_t> state;
};

// A last linear layer, which is left to the chunked loss. Both are indices into Graph::state.
struct LinearHead {
  size_t weight;
  std::optional<size_t> bias;
};

// It points into its graph.
struct Chain {
  explicit Chain(const Graph& graph);

  // The last one's output goes into the head, or is the logits if there is none.
  std::vector<Block> blocks;
  std::optional<LinearHead> head;
};

}  // namespace exported
