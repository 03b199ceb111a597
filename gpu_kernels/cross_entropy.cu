// A block reads its row twice, the second time mostly from the L2 cache, and writes it once.
#include <cfloat>

#include "gpu_kernels/device.cuh"

namespace gpu {
namespace {

__device__ __forceinline__ Floats logits_at(const CrossEntropy& call, int column) {
  Floats logits = load(call.products, blockIdx.x, column);
  const Floats bias = load(call.bias, 0, column);
  for (int i = 0; i < kPack; ++i) logits[i] = soft_capped(logits[i] + bias[i], call.soft_cap);
  return logits;
}

__global__ void __launch_bounds__(kMostThreads) cross_entropy(const CrossEntropy call) {
  const int64_t row = blockIdx.x;
  const int classes = call.products.columns;
  const auto label = static_cast<int>(call.labels[row]);
  const float smoothing_share = call.smoothing / static_cast<float>(classes);
  const auto target = [&](int index) {
    return smoothing_share + (index == label ? 1 - call.smoothing : 0);
  };

  // The online softmax: `sum` is that of exp(logit - largest).
  float largest = -FLT_MAX;
  float sum = 0;
  float expected = 0;
  for (int column = first_column(); column < classes; column += column_step()) {
    Floats logits = logits_at(call, column);
    const float previous = largest;
    for (int i = 0; i < kPack; ++i) {
      if (column + i >= classes) logits[i] = -INFINITY;
      if (column + i < classes && target(column + i) > 0)
        expected += target(column + i) * logits[i];
      largest = fmaxf(largest, logits[i]);
    }
    sum *= __expf(previous - largest);
    for (int i = 0; i < kPack; ++i) sum += __expf(logits[i] - largest);
  }
  const float row_largest = row_max(largest);
  const float log_sum = row_largest + logf(row_sum(sum * __expf(largest - row_largest)));
  const float loss = log_sum - row_sum(expected);
  if (thread_in_row() == 0) call.losses[row] = loss;
  if (call.weights == nullptr) return;

  // The weight carries float16's loss scale, so it comes before the rounding.
  const float weight = call.weights[row];
  for (int column = first_column(); column < classes; column += column_step()) {
    Floats logits = logits_at(call, column);
    for (int i = 0; i < kPack; ++i) {
      const float squashed = call.soft_cap > 0 ? logits[i] / call.soft_cap : 0;
      const float error = __expf(logits[i] - log_sum) - target(column + i);
      logits[i] = weight * error * (1 - squashed * squashed);
    }
    store(logits, call.products, row, column);
  }
}

}  // namespace

void launch(const CrossEntropy& call) {
  launch_blocks(cross_entropy, call, call.products.rows,
                threads_for(call.products.columns, kMostThreads));
}

}  // namespace gpu
