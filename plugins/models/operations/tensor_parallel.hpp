// Tensor parallelism, as a decorator over the operations of one rank.
//
// Inside a sublayer, a rank holds all the tokens and a shard of the channels: its own heads, or its
// part of the MLP. Between sublayers, it holds all the channels and a shard of the tokens (sequence
// parallelism). `linear` is column-parallel and all-gathers its input. `add_linear` is row-parallel
// and reduce-scatters its output. Indices and dropout seeds are given for all tokens.
#pragma once

#include "models/operations/operations.hpp"
#include "models/operations/process_group.hpp"

namespace models {

// How this rank computes.
struct Backend {
  // The operations of one rank. They must outlive the backward pass.
  const Operations* local = nullptr;
  std::optional<TensorParallel> parallel;

  // The operations for a pass over so many tokens.
  std::shared_ptr<const Operations> for_tokens(int64_t tokens) const;
};

}  // namespace models
