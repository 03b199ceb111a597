#include "gpu_kernels/tile.cuh"

namespace gpu {
namespace {

__device__ __forceinline__ void copy_part(const Join& call, const Tile& tile, const Matrix& part,
                                          int first) {
  const Matrix output = column_range(call.output, first, part.columns);
  Floats sum{};
  tile.for_each_row([&](int row) {
    const Floats values = load(part, row, tile.column);
    store(values, output, row, tile.column);
    sum = plus(sum, values);
  });
  tile.write_sums(sum, column_range(call.terms, first, part.columns));
}

__global__ void join(const Join call) {
  const Tile tile(call.queries.columns);
  copy_part(call, tile, call.queries, 0);
  copy_part(call, tile, call.keys, call.queries.columns);
  copy_part(call, tile, call.values, call.queries.columns + call.keys.columns);
}

}  // namespace

void launch(const Join& call) { launch_tiles(join, call, call.queries); }

}  // namespace gpu
