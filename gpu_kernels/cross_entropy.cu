// A block reads its row twice, the second time mostly from the L2 cache, and writes it once.
#include <cfloat>

#include "gpu_kernels/device.cuh"

namespace gpu {
namespace {

// Few enough for several blocks to share a multiprocessor, and so to hide each other's barriers.
constexpr int kEntropyThreads = 512;

__device__ __forceinline__ Floats logits_at(const CrossEntropy& call, int column) {
  Floats logits = load(call.products, blockIdx.x, column);
  if (is_given(call.bias)) logits = plus(logits, load(call.bias, 0, column));
  if (call.soft_cap > 0) {
    for (int i = 0; i < kPack; ++i) logits[i] = soft_capped(logits[i], call.soft_cap);
  }
  return logits;
}

__global__ void __launch_bounds__(kEntropyThreads) cross_entropy(const CrossEntropy call) {
  const int64_t row = blockIdx.x;
  const int classes = call.products.columns;
  const auto label = static_cast<int>(call.labels[row]);
  // The target is this for every class, and the rest for the label.
  const float share = call.smoothing / static_cast<float>(classes);
  const float rest = 1 - call.smoothing;

  // The online softmax: `sum` is that of exp(logit - largest).
  float largest = -FLT_MAX;
  float sum = 0;
  float expected = thread_in_row() == 0 ? rest * logits_at(call, label)[0] : 0;
  for (int column = first_column(); column < classes; column += column_step()) {
    Floats logits = logits_at(call, column);
    if (share > 0) expected += share * total(logits);
    if (column + kPack > classes) {
      for (int i = 0; i < kPack; ++i) logits[i] = column + i < classes ? logits[i] : -INFINITY;
    }
    const float previous = largest;
    for (int i = 0; i < kPack; ++i) largest = fmaxf(largest, logits[i]);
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
  const float inverse_cap = call.soft_cap > 0 ? 1 / call.soft_cap : 0;
  for (int column = first_column(); column < classes; column += column_step()) {
    Floats logits = logits_at(call, column);
    for (int i = 0; i < kPack; ++i) {
      const float error =
          __expf(logits[i] - log_sum) - (column + i == label ? share + rest : share);
      const float squashed = inverse_cap > 0 ? logits[i] * inverse_cap : 0;
      logits[i] = weight * error * (1 - squashed * squashed);
    }
    store(logits, call.products, row, column);
  }
}

}  // namespace

void launch(const CrossEntropy& call) {
  launch_blocks(cross_entropy, call, call.products.rows,
                threads_for(call.products.columns, kEntropyThreads));
}

}  // namespace gpu
