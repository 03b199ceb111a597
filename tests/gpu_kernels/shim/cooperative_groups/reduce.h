#pragma once

#include <cooperative_groups.h>

#include <functional>

#include "tests/gpu_kernels/thread_block.hpp"

namespace cooperative_groups {

using std::plus;

template <class Value>
struct greater {
  Value operator()(Value left, Value right) const { return left < right ? right : left; }
};

template <class Operation>
float reduce(warp_tile, float value, Operation) {
  return shim::reduce_warp(value, [](float left, float right) { return Operation()(left, right); });
}

}  // namespace cooperative_groups
