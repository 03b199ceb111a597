#pragma once

#include "models/exported/blocks.hpp"

namespace exported {

struct RunMode {
  // Otherwise dropout is off, although the graph has its flag as a constant.
  bool is_training = false;
  // The dtype for autocast, if any.
  std::optional<at::ScalarType> autocast{};
};

// Gives a block's outputs for ids of [batch, time]. `state` has a tensor for each of Graph::state.
std::vector<at::Tensor> run_block(const Graph& graph, const Block& block, const at::Tensor& ids,
                                  std::span<const at::Tensor> state,
                                  std::span<const at::Tensor> inputs, const RunMode& mode);

}  // namespace exported
