// What lies between two sublayers: dropout, the residual sum, the norm and the cast.
#include "gpu_kernels/device.cuh"

namespace gpu {
namespace {

// MurmurHash3's 32-bit finaliser.
__device__ uint32_t mix(uint32_t bits) {
  bits = (bits ^ (bits >> 16U)) * 0x85ebca6bU;
  bits = (bits ^ (bits >> 13U)) * 0xc2b2ae35U;
  return bits ^ (bits >> 16U);
}

__device__ Floats dropped(Floats values, const Dropout& dropout, int row, int column) {
  if (dropout.seeds == nullptr) return values;
  constexpr uint32_t kChannelStep = 0x9e3779b9;
  const auto seed = static_cast<uint32_t>(dropout.seeds[row]);
  for (int i = 0; i < kPack; ++i) {
    const bool is_kept = mix(seed + (column + i) * kChannelStep) >= dropout.threshold;
    values[i] *= is_kept ? dropout.scale : 0;
  }
  return values;
}

__global__ void add_dropped(const AddDropped call) {
  const auto row = static_cast<int>(blockIdx.x);
  for (int column = first_column(); column < call.output.columns; column += column_step()) {
    const Floats branch = dropped(load(call.branch, row, column), call.dropout, row, column);
    store(plus(load(call.residual, row, column), branch), call.output, row, column);
  }
}

__global__ void __launch_bounds__(kMostThreads) add_norm(const AddNorm call) {
  const auto row = static_cast<int>(blockIdx.x);
  const int column = first_column();
  const auto width = static_cast<float>(call.output.columns);
  Floats x = plus(load(call.residual, row, column),
                  dropped(load(call.branch, row, column), call.dropout, row, column));
  store(x, call.sum, row, column);

  const float mean = call.centred ? row_sum(total(x)) / width : 0;
  for (int i = 0; i < kPack; ++i) x[i] = column + i < call.output.columns ? x[i] - mean : 0;
  const float scale = rsqrtf(row_sum(dot(x, x)) / width + call.epsilon);
  const Floats gain = load(call.gain, 0, column);
  for (int i = 0; i < kPack; ++i) x[i] *= scale * gain[i];
  store(plus(x, load(call.bias, 0, column)), call.output, row, column);
  if (column == 0) {
    call.statistics[int64_t{2} * row] = mean;
    call.statistics[int64_t{2} * row + 1] = scale;
  }
}

// Sets this block's row of `terms` to the sum over threadIdx.y, in a fixed order.
__device__ void write_terms(const Floats& own, const Matrix& terms) {
  if (!is_given(terms)) return;
  for (unsigned turn = 0; turn < blockDim.y; ++turn) {
    if (turn == threadIdx.y) {
      const Floats earlier = turn > 0 ? load(terms, blockIdx.x, first_column()) : Floats{};
      store(plus(earlier, own), terms, blockIdx.x, first_column());
    }
    __syncthreads();
  }
}

// A block takes blockDim.y rows at a time, and keeps the terms of the gain and the bias in
// registers.
__global__ void __launch_bounds__(kMostThreads) add_norm_backward(const AddNormBackward call) {
  const int column = first_column();
  const auto width = static_cast<float>(call.sum.columns);
  const auto step = static_cast<int>(gridDim.x * blockDim.y);
  Floats grad_gain{};
  Floats grad_bias{};
  // A third sum would not fit in the registers of the largest block.
  __shared__ Floats branch_sums[kMostThreads];
  Floats& branch_sum = branch_sums[threadIdx.y * blockDim.x + threadIdx.x];
  branch_sum = {};
  for (auto top = static_cast<int>(blockIdx.x * blockDim.y); top < call.sum.rows; top += step) {
    // Beyond the last row, threads go on with zeros, because the others need them at the barriers.
    const int row = top + static_cast<int>(threadIdx.y);
    const bool is_real = row < call.sum.rows;
    const float mean = is_real ? call.statistics[int64_t{2} * row] : 0;
    const float scale = is_real ? call.statistics[int64_t{2} * row + 1] : 0;
    Floats normalized = load(call.sum, row, column);
    Floats gradient = load(call.grad_output, row, column);
    for (int i = 0; i < kPack; ++i) {
      normalized[i] = (normalized[i] - mean) * scale;
      grad_gain[i] += gradient[i] * normalized[i];
      grad_bias[i] += gradient[i];
    }
    const Floats gain = load(call.gain, 0, column);
    for (int i = 0; i < kPack; ++i) gradient[i] *= gain[i];

    const float shift = call.centred ? row_sum(total(gradient)) / width : 0;
    const float slope = row_sum(dot(gradient, normalized)) / width;
    if (!is_real) continue;
    for (int i = 0; i < kPack; ++i) {
      gradient[i] = (gradient[i] - shift - normalized[i] * slope) * scale;
    }
    gradient = plus(gradient, load(call.grad_sum, row, column));
    store(gradient, call.grad_residual, row, column);
    gradient = dropped(gradient, call.dropout, row, column);
    store(gradient, call.grad_branch, row, column);
    if (is_given(call.branch_terms)) branch_sum = plus(branch_sum, gradient);
  }
  write_terms(grad_gain, call.gain_terms);
  write_terms(grad_bias, call.bias_terms);
  write_terms(branch_sum, call.branch_terms);
}

}  // namespace

static_assert(kWidestNorm == kMostThreads * kPack);

void launch(const AddDropped& call) {
  launch_blocks(add_dropped, call, call.output.rows, threads_for(call.output.columns));
}

void launch(const AddNorm& call) {
  launch_blocks(add_norm, call, call.output.rows, threads_for(call.output.columns, kMostThreads));
}

void launch(const AddNormBackward& call) {
  const int threads = threads_for(call.sum.columns, kMostThreads);
  const int rows_at_once = std::min(4, kMostThreads / threads);
  launch_blocks(add_norm_backward, call, call.blocks, dim3(threads, rows_at_once));
}

}  // namespace gpu
