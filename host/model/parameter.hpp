#pragma once

#include <set>
#include <trainhost/parameter.hpp>

#include "host/parallel/piece.hpp"

namespace trainhost {

// A parameter as this rank knows it. Every rank knows all of them, whatever it holds.
struct Parameter {
  th::Parameter declared;
  bool is_trainable = true;
  bool belongs_to_task = false;
  // That it computes in.
  th_dtype dtype = TH_F32;
  // The blocks that use it, under any of its names.
  std::set<int32_t> blocks{};

  // From here on, set when the parameters are laid out.
  Spread spread{};
  Piece piece{};
  size_t bucket = 0;
  int64_t offset = 0;

  // What the plugin is bound to, and the sum of its gradients here.
  th::Tensor value{};
  th::Tensor gradient{};
  int64_t cleared_version = 0;

  int64_t size() const { return element_count(declared.shape); }
  // Whether a backward pass of this rank has reached it since its gradient was cleared.
  bool is_touched() const { return gradient && version_of(gradient) != cleared_version; }
};

}  // namespace trainhost
