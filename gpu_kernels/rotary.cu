#include "gpu_kernels/device.cuh"

namespace gpu {
namespace {

// A thread takes a pack of one head's pairs at a time, then a pack of the channels that stay.
__device__ __forceinline__ void rotate_heads(const Rotate& call, const Matrix& input,
                                             const Matrix& output) {
  const int64_t row = blockIdx.x;
  const int heads = input.columns / call.head_size;
  const int pairs = call.rope_cache.columns / 2;
  const int packs = divide_up(pairs, kPack);
  for (int item = thread_in_row(); item < heads * packs; item += threads_in_row()) {
    const int first = item / packs * call.head_size;
    const int column = item % packs * kPack;
    const Floats x = load(column_range(input, first, pairs), row, column);
    const Floats y = load(column_range(input, first + pairs, pairs), row, column);
    const Floats cos = load(column_range(call.rope_cache, 0, pairs), call.positions[row], column);
    const Floats sin =
        load(column_range(call.rope_cache, pairs, pairs), call.positions[row], column);
    Floats new_x;
    Floats new_y;
    for (int i = 0; i < kPack; ++i) {
      new_x[i] = x[i] * cos[i] - y[i] * sin[i] * call.sign;
      new_y[i] = y[i] * cos[i] + x[i] * sin[i] * call.sign;
    }
    store(new_x, column_range(output, first, pairs), row, column);
    store(new_y, column_range(output, first + pairs, pairs), row, column);
  }

  const int rest = call.head_size - 2 * pairs;
  const int rest_packs = divide_up(rest, kPack);
  for (int item = thread_in_row(); item < heads * rest_packs; item += threads_in_row()) {
    const int first = item / rest_packs * call.head_size + 2 * pairs;
    const int column = item % rest_packs * kPack;
    store(load(column_range(input, first, rest), row, column), column_range(output, first, rest),
          row, column);
  }
}

__global__ void rotate(const Rotate call) {
  const int width = call.queries.columns;
  const int kv_width = call.keys.columns;
  rotate_heads(call, call.queries, column_range(call.output, 0, width));
  rotate_heads(call, call.keys, column_range(call.output, width, kv_width));
  const Matrix values = column_range(call.output, width + kv_width, kv_width);
  for (int column = first_column(); column < kv_width; column += column_step()) {
    store(load(call.values, blockIdx.x, column), values, blockIdx.x, column);
  }
}

}  // namespace

void launch(const Rotate& call) {
  launch_blocks(rotate, call, call.output.rows, threads_for(call.queries.columns / 2));
}

}  // namespace gpu
