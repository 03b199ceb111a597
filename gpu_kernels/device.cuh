// What the kernels share. They are bound by memory, so a thread moves eight neighbouring elements
// at a time, in loads of 16 bytes where the address allows. A dtype is chosen at run time: the
// branch is the same for all threads, and one kernel then serves every mix of dtypes.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>

#include "gpu_kernels/kernels.hpp"
#include "gpu_kernels/stream.hpp"

namespace gpu {

constexpr int kPack = 8;
constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;

template <class Element>
struct alignas(16) Pack {
  Element items[kPack];

  __device__ Element& operator[](int index) { return items[index]; }
  __device__ const Element& operator[](int index) const { return items[index]; }
};
using Floats = Pack<float>;

__host__ __device__ inline bool is_given(const Matrix& matrix) { return matrix.rows > 0; }

__host__ __device__ inline int divide_up(int64_t count, int unit) {
  return static_cast<int>((count + unit - 1) / unit);
}

// Calls `visit` with a typed pointer to an element.
template <class Visit>
__device__ __forceinline__ void at_element(const Matrix& matrix, int64_t row, int column,
                                           const Visit& visit) {
  const int64_t index = row * matrix.stride + column;
  if (matrix.dtype == Dtype::kFloat) {
    visit(static_cast<float*>(matrix.data) + index);
  } else if (matrix.dtype == Dtype::kBfloat16) {
    visit(static_cast<__nv_bfloat16*>(matrix.data) + index);
  } else {
    visit(static_cast<__half*>(matrix.data) + index);
  }
}

__device__ inline Matrix column_range(Matrix matrix, int first, int count) {
  const int64_t element_size = matrix.dtype == Dtype::kFloat ? 4 : 2;
  matrix.data = static_cast<char*>(matrix.data) + first * element_size;
  matrix.columns = count;
  return matrix;
}

__device__ inline bool is_whole_pack(const void* address, int count) {
  return count >= kPack && reinterpret_cast<uintptr_t>(address) % alignof(Floats) == 0;
}

// The elements from this one on. Those outside the matrix are zeros.
__device__ __forceinline__ Floats load(const Matrix& matrix, int64_t row, int column) {
  Floats values{};
  const int count = matrix.columns - column;
  if (row >= matrix.rows || count <= 0) return values;
  at_element(matrix, row, column, [&]<class Element>(const Element* from) {
    if (is_whole_pack(from, count)) {
      const Pack<Element> pack = *reinterpret_cast<const Pack<Element>*>(from);
      for (int i = 0; i < kPack; ++i) values[i] = static_cast<float>(pack[i]);
    } else {
      for (int i = 0; i < kPack; ++i) values[i] = i < count ? static_cast<float>(from[i]) : 0;
    }
  });
  return values;
}

// Leaves out the elements that are outside the matrix.
__device__ __forceinline__ void store(const Floats& values, const Matrix& matrix, int64_t row,
                                      int column) {
  const int count = matrix.columns - column;
  if (row >= matrix.rows || count <= 0) return;
  at_element(matrix, row, column, [&]<class Element>(Element* to) {
    Pack<Element> pack;
    for (int i = 0; i < kPack; ++i) pack[i] = static_cast<Element>(values[i]);
    if (is_whole_pack(to, count)) {
      *reinterpret_cast<Pack<Element>*>(to) = pack;
    } else {
      for (int i = 0; i < kPack; ++i) {
        if (i < count) to[i] = pack[i];
      }
    }
  });
}

__device__ inline Floats plus(Floats sum, const Floats& term) {
  for (int i = 0; i < kPack; ++i) sum[i] += term[i];
  return sum;
}

__device__ inline float total(const Floats& values) {
  float sum = 0;
  for (int i = 0; i < kPack; ++i) sum += values[i];
  return sum;
}

__device__ inline float dot(const Floats& left, const Floats& right) {
  float sum = 0;
  for (int i = 0; i < kPack; ++i) sum += left[i] * right[i];
  return sum;
}

__device__ inline float soft_capped(float value, float cap) {
  return cap > 0 ? cap * tanhf(value / cap) : value;
}

// The threads that have the same threadIdx.y share a row. They are whole warps.
__device__ inline int thread_in_row() { return static_cast<int>(threadIdx.x); }
__device__ inline int threads_in_row() { return static_cast<int>(blockDim.x); }
__device__ inline int first_column() { return thread_in_row() * kPack; }
__device__ inline int column_step() { return threads_in_row() * kPack; }

// Gives each of a row's threads the reduction of their values. The whole block must call it.
template <class Operation>
__device__ float reduce_row(float value, Operation operation) {
  namespace cg = cooperative_groups;
  value = cg::reduce(cg::tiled_partition<kWarp>(cg::this_thread_block()), value, operation);
  const size_t warps = blockDim.x / kWarp;
  if (warps == 1) return value;
  __shared__ float of_warps[kMostThreads / kWarp];
  float* own = of_warps + threadIdx.y * warps;
  __syncthreads();  // The previous call's values may still be being read.
  if (threadIdx.x % kWarp == 0) own[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = own[0];
  for (size_t warp = 1; warp < warps; ++warp) value = operation(value, own[warp]);
  return value;
}

__device__ inline float row_sum(float value) {
  return reduce_row(value, cooperative_groups::plus<float>());
}

__device__ inline float row_max(float value) {
  return reduce_row(value, cooperative_groups::greater<float>());
}

// The threads for a row: one for each pack, in whole warps, up to a limit.
inline int threads_for(int columns, int most = 256) {
  return std::clamp(divide_up(columns, kPack * kWarp) * kWarp, kWarp, most);
}

template <class Call>
void launch_blocks(void (*kernel)(Call), const Call& call, int blocks, dim3 threads) {
  if (blocks == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = threads;
  config.stream = current_stream();
  if (const cudaError_t error = cudaLaunchKernelEx(&config, kernel, call); error != cudaSuccess) {
    cudaGetLastError();  // Or LibTorch would report it again, as its own.
    throw std::runtime_error(cudaGetErrorString(error));
  }
}

}  // namespace gpu
