#include "gpu_kernels/tile.cuh"

namespace gpu {
namespace {

struct Tangent {
  float value, slope;
};

// x * sigmoid(z), where z is a function of x with the derivative `z_slope`.
__device__ Tangent sigmoid_gated(float x, float z, float z_slope) {
  const float gate = 1 / (1 + __expf(-z));
  return {x * gate, gate + x * gate * (1 - gate) * z_slope};
}

__device__ __forceinline__ Tangent evaluate(Function function, float x) {
  if (function == Function::kRelu) return {x < 0 ? 0 : x, x > 0 ? 1.0F : 0.0F};
  if (function == Function::kSquaredRelu) return {x < 0 ? 0 : x * x, x < 0 ? 0 : 2 * x};
  if (function == Function::kSilu) return sigmoid_gated(x, x, 1);
  if (function == Function::kGeluTanh) {
    // (1 + tanh(z / 2)) / 2 is sigmoid(z).
    constexpr float kLinear = 1.5957691216F;
    constexpr float kCubic = kLinear * 0.044715F;
    return sigmoid_gated(x, x * (kLinear + kCubic * x * x), kLinear + 3 * kCubic * x * x);
  }
  constexpr float kRootOfHalf = 0.7071067812F;
  constexpr float kPeakDensity = 0.3989422804F;
  const float below = (1 + erff(x * kRootOfHalf)) / 2;
  return {x * below, below + x * kPeakDensity * __expf(-x * x / 2)};
}

__global__ void activate(const Activate call) {
  const int64_t row = blockIdx.x;
  for (int column = first_column(); column < call.output.columns; column += column_step()) {
    Floats x = load(call.input, row, column);
    const Floats values = load(call.values, row, column);
    for (int i = 0; i < kPack; ++i) {
      x[i] = evaluate(call.function, x[i]).value * (is_given(call.values) ? values[i] : 1);
    }
    store(x, call.output, row, column);
  }
}

__global__ void activate_backward(const ActivateBackward call) {
  const Tile tile(call.input.columns);
  Floats input_sum{};
  Floats values_sum{};
  tile.for_each_row([&](int row) {
    const Floats x = load(call.input, row, tile.column);
    const Floats values = load(call.values, row, tile.column);
    const Floats gradient = load(call.grad_output, row, tile.column);
    Floats grad_input;
    Floats grad_values;
    for (int i = 0; i < kPack; ++i) {
      const Tangent at = evaluate(call.function, x[i]);
      grad_input[i] = gradient[i] * at.slope * (is_given(call.values) ? values[i] : 1);
      grad_values[i] = gradient[i] * at.value;
    }
    store(grad_input, call.grad_input, row, tile.column);
    store(grad_values, call.grad_values, row, tile.column);
    input_sum = plus(input_sum, grad_input);
    values_sum = plus(values_sum, grad_values);
  });
  tile.write_sums(input_sum, call.input_terms);
  tile.write_sums(values_sum, call.values_terms);
}

}  // namespace

void launch(const Activate& call) {
  launch_blocks(activate, call, call.input.rows, threads_for(call.input.columns, 128));
}

void launch(const ActivateBackward& call) { launch_tiles(activate_backward, call, call.input); }

}  // namespace gpu
