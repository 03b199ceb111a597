// For the kernels that treat each column by itself, and may also sum it. A block takes a tile of
// kTileRows rows. Its warps take turns at the rows, and each thread keeps to one pack of columns.
#pragma once

#include "gpu_kernels/device.cuh"

namespace gpu {

constexpr int kTileWarps = 8;
constexpr int kTileColumns = kWarp * kPack;

struct Tile {
  // This block's tile, in a matrix with so many columns.
  __device__ explicit Tile(int columns) {
    const int across = divide_up(columns, kTileColumns);
    down = static_cast<int>(blockIdx.x) / across;
    column = static_cast<int>(blockIdx.x) % across * kTileColumns + first_column();
  }

  // Visits this thread's rows. Some may lie beyond the matrix, where loads give zeros.
  template <class Visit>
  __device__ __forceinline__ void for_each_row(const Visit& visit) const {
    for (auto row = static_cast<int>(threadIdx.y); row < kTileRows; row += kTileWarps) {
      visit(down * kTileRows + row);
    }
  }

  // Writes the sums of the warps' values to this tile's row of `terms`, if that is given. The whole
  // block must call it.
  __device__ void write_sums(const Floats& own, const Matrix& terms) const {
    if (!is_given(terms)) return;
    __shared__ Floats of_warps[kTileWarps][kWarp];
    __syncthreads();  // The previous call's values may still be being read.
    of_warps[threadIdx.y][threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.y > 0) return;
    Floats sum = own;
    for (int warp = 1; warp < kTileWarps; ++warp) sum = plus(sum, of_warps[warp][threadIdx.x]);
    store(sum, terms, down, column);
  }

  int down;
  // This thread's first.
  int column;
};

template <class Call>
void launch_tiles(void (*kernel)(Call), const Call& call, const Matrix& matrix) {
  launch_blocks(kernel, call,
                divide_up(matrix.rows, kTileRows) * divide_up(matrix.columns, kTileColumns),
                dim3(kWarp, kTileWarps));
}

}  // namespace gpu
