// The headers in this folder stand in for CUDA's, with the little of it that the kernels use.
#pragma once

#include <cmath>

#include "tests/gpu_kernels/thread_block.hpp"

#define __device__
#define __host__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
// A thread of the CPU runs one block at a time.
#define __shared__ static thread_local

#define __syncthreads shim::sync_block
#define __expf expf
inline float rsqrtf(float x) { return 1 / sqrtf(x); }

using shim::blockDim, shim::blockIdx, shim::dim3, shim::gridDim, shim::threadIdx;

using cudaStream_t = void*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

template <class Call>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Call),
                               const Call& call) {
  const unsigned threads = config->blockDim.x * config->blockDim.y;
  if (config->gridDim.x == 0 || threads == 0 || threads > 1024) {
    return cudaErrorInvalidConfiguration;
  }
  shim::run_grid(config->gridDim, config->blockDim, [&] { kernel(call); });
  return cudaSuccess;
}
