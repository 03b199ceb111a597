// A graph does not say which tokens see which, so the module is run on a few to find out.
#pragma once

#include "models/exported/blocks.hpp"

namespace exported {

struct Behaviour {
  // Whether no token's result depends on a later token.
  bool is_causal;
  // Whether it does not depend on their number either.
  bool ignores_padding;
  // Of the last block's output, and of the logits.
  int64_t width, vocab_size;
};

// Refuses a module in which the rows of a batch affect each other.
Behaviour probe(const Archive& archive, const Graph& graph, const Chain& chain, int64_t context);

}  // namespace exported
