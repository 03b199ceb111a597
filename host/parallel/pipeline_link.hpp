#pragma once

#include "host/parallel/mesh.hpp"

namespace trainhost {

// What one block hands to the next, or the gradients of that. Any of them may be empty.
using Activations = std::vector<th::Tensor>;

// One direction of traffic between neighbouring pipeline stages.
class PipelineLink {
 public:
  enum Direction { kBackward = -1, kForward = 1 };

  PipelineLink(const Mesh& mesh, Direction direction);

  Work send(const Activations& tensors) const;
  Activations receive() const;

 private:
  Direction direction_;
  // Shapes travel on the CPU, so that a receiver never waits for its GPU.
  Group shapes_;
  Group values_;
};

// Divides blocks of these costs into consecutive stages, as evenly as can be. Returns each stage's
// first block, and then the number of blocks.
std::vector<int32_t> divide_into_stages(const std::vector<double>& costs, int stages);

}  // namespace trainhost
