#pragma once

#include <cooperative_groups.h>

#include "tests/gpu_kernels/thread_block.hpp"

namespace cooperative_groups {

template <class Value>
struct plus {
  Value operator()(Value left, Value right) const { return left + right; }
};

template <class Value>
struct greater {
  Value operator()(Value left, Value right) const { return left < right ? right : left; }
};

template <class Operation>
float reduce(warp_tile, float value, Operation) {
  return shim::reduce_warp(value, [](float left, float right) { return Operation()(left, right); });
}

}  // namespace cooperative_groups
