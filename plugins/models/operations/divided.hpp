// Tensor parallelism, as a decorator over the operations of one rank.
//
// Inside a sublayer a rank holds all the tokens, and a part of the channels: its own heads, or its
// part of the feed-forward network. Between sublayers it holds all the channels, and a part of the
// tokens. `linear` leads in, and `add_linear` leads out. Indices and dropout are given for all
// tokens.
#pragma once

#include "models/operations/operations.hpp"
#include "models/operations/ranks.hpp"

namespace models {

// How this rank computes.
struct Backend {
  // They must outlive the backward pass.
  const Operations* undivided = nullptr;
  std::optional<Division> division;

  // The operations for a pass over so many tokens.
  std::shared_ptr<const Operations> for_tokens(int64_t tokens) const;
};

}  // namespace models
