// Decoding reads the KV cache where it lies. LibTorch's kernels cannot: their pages hold hundreds
// of tokens, and ours hold one, so that sequences can share a prefix of any length.
#include <cfloat>

#include "gpu_kernels/device.cuh"

namespace gpu {
namespace {

// The keys in a tile, and the threads in a block.
constexpr int kTile = kWidestPagedHead / kPack;

// `distance` is the key's position minus the query's.
__device__ float position_bias(const Matrix& bias, int head, int distance) {
  const int reach = bias.columns / 2;
  const int column = distance < -reach ? 0 : distance + reach;
  return load(column_range(bias, column, 1), head, 0)[0];
}

// A block has one head of one row. For each tile, a thread first scores one key. Then the threads
// form groups that are as wide as a head, and each group sums some of the tile's values.
// Without the second bound, ptxas spills registers on sm_80 to fit more blocks.
__global__ void __launch_bounds__(kTile, 1) attend_paged(const AttendPaged call) {
  __shared__ float weights[kTile];
  __shared__ Floats sums[kTile];
  const int size = call.head_size;
  const int heads = call.queries.columns / size;
  const int row = static_cast<int>(blockIdx.x) / heads;
  const int head = static_cast<int>(blockIdx.x) % heads;
  const int kv_head = head / (call.queries.columns / call.keys.columns);
  const Matrix query = column_range(call.queries, head * size, size);
  const Matrix keys = column_range(call.keys, kv_head * size, size);
  const Matrix values = column_range(call.values, kv_head * size, size);
  auto count = static_cast<int>(call.offsets[row + 1] - call.offsets[row]);
  if (call.window > 0 && call.window < count) count = call.window;
  const int64_t* slots = call.slots + call.offsets[row + 1] - count;

  const int thread = thread_in_row();
  const int group_size = divide_up(size, kPack);
  const int groups = kTile / group_size;
  const int group = thread / group_size;
  const int own_column = thread % group_size * kPack;

  float largest = -FLT_MAX;
  float denominator = 0;
  Floats sum{};
  for (int first = 0; first < count; first += kTile) {
    float score = -INFINITY;
    if (const int key = first + thread; key < count) {
      float product = 0;
      for (int column = 0; column < size; column += kPack) {
        product += dot(load(query, row, column), load(keys, slots[key], column));
      }
      score = soft_capped(product * call.scale, call.soft_cap);
      if (is_given(call.bias)) score += position_bias(call.bias, head, key + 1 - count);
    }
    const float previous = largest;
    largest = fmaxf(largest, row_max(score));
    const float shrink = __expf(previous - largest);
    weights[thread] = __expf(score - largest);
    // The reductions' barriers also part the writes of `weights` from the reads.
    denominator = denominator * shrink + row_sum(weights[thread]);

    for (int i = 0; i < kPack; ++i) sum[i] *= shrink;
    for (int key = group; group < groups && key < kTile && first + key < count; key += groups) {
      const Floats value = load(values, slots[first + key], own_column);
      for (int i = 0; i < kPack; ++i) sum[i] += weights[key] * value[i];
    }
  }

  sums[thread] = sum;
  __syncthreads();
  if (group > 0) return;
  for (int other = 1; other < groups; ++other) {
    for (int i = 0; i < kPack; ++i) sum[i] += sums[other * group_size + thread][i];
  }
  for (int i = 0; i < kPack; ++i) sum[i] /= denominator;
  store(sum, column_range(call.output, head * size, size), row, own_column);
}

}  // namespace

void launch(const AttendPaged& call) {
  const int heads = call.queries.columns / call.head_size;
  launch_blocks(attend_paged, call, call.queries.rows * heads, kTile);
}

}  // namespace gpu
