// Runs a CUDA kernel's own source on the CPU, with a fiber for each thread of a block.
//
// A warp runs as far as it can before the next one starts, and odd blocks take their warps in
// reverse. A missing barrier therefore gives a wrong result every time, not once in a while.
#pragma once

#include <functional>

namespace shim {

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}

  unsigned x, y;
};

inline constinit thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

// The grid has one dimension, and a block has whole warps. Throws if threads that must meet do not.
void run_grid(dim3 grid, dim3 block, const std::function<void()>& kernel);

// For a kernel's threads.
void sync_block();
float reduce_warp(float value, float (*operation)(float, float));

}  // namespace shim
