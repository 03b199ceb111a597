// One pass over many tensors, which clips, updates, casts and zeroes.
#include <cmath>

#include "gpu_kernels/device.cuh"

namespace gpu {
namespace {

constexpr int kAdamwThreads = 256;
// The elements that a block updates.
constexpr int kChunk = 4 * kAdamwThreads * kPack;

// The tensors travel as the kernel's argument, which may have 4 kB, and so need no upload.
struct Adamw {
  static constexpr int kMostTensors = 64;

  AdamwTensor tensors[kMostTensors];
  // The block after each tensor's last.
  int end_blocks[kMostTensors];
  const float* gradient_scale;
  float decay_factor, step_size, one_minus_beta1, beta2, one_minus_beta2;
  // The square root of the second moment's bias correction.
  float correction;
  float epsilon;
};
static_assert(sizeof(Adamw) <= 4096);

__global__ void __launch_bounds__(kAdamwThreads) adamw(const __grid_constant__ Adamw call) {
  const auto block = static_cast<int>(blockIdx.x);
  int index = 0;
  while (call.end_blocks[index] <= block) ++index;
  const AdamwTensor& tensor = call.tensors[index];
  const int64_t start = int64_t{kChunk} * (block - (index > 0 ? call.end_blocks[index - 1] : 0));
  const int size = tensor.size - start < kChunk ? static_cast<int>(tensor.size - start) : kChunk;
  const auto chunk_of = [&](float* all) { return Matrix{all + start, Dtype::kFloat, 1, size, 0}; };
  const Matrix copy = tensor.copy == nullptr ? Matrix{}
                                             : Matrix{static_cast<uint16_t*>(tensor.copy) + start,
                                                      tensor.copy_dtype, 1, size, 0};

  const float gradient_scale = *call.gradient_scale;
  for (int column = first_column(); column < size; column += column_step()) {
    const Floats gradient = load(chunk_of(tensor.gradient), 0, column);
    store({}, chunk_of(tensor.gradient), 0, column);
    if (std::isnan(gradient_scale)) continue;
    Floats value = load(chunk_of(tensor.value), 0, column);
    Floats exp_avg = load(chunk_of(tensor.exp_avg), 0, column);
    Floats exp_avg_sq = load(chunk_of(tensor.exp_avg_sq), 0, column);
    for (int i = 0; i < kPack; ++i) {
      const float scaled = gradient[i] * gradient_scale;
      exp_avg[i] += (scaled - exp_avg[i]) * call.one_minus_beta1;
      exp_avg_sq[i] = exp_avg_sq[i] * call.beta2 + scaled * scaled * call.one_minus_beta2;
      const float denominator = sqrtf(exp_avg_sq[i]) / call.correction + call.epsilon;
      value[i] = value[i] * call.decay_factor - call.step_size * exp_avg[i] / denominator;
    }
    store(value, chunk_of(tensor.value), 0, column);
    store(value, copy, 0, column);
    store(exp_avg, chunk_of(tensor.exp_avg), 0, column);
    store(exp_avg_sq, chunk_of(tensor.exp_avg_sq), 0, column);
  }
}

}  // namespace

void launch_adamw(std::span<const AdamwTensor> tensors, const AdamwSettings& settings) {
  const auto bias_correction = [&](double beta) { return 1 - std::pow(beta, settings.step); };
  Adamw call{};
  call.gradient_scale = settings.gradient_scale;
  call.decay_factor = static_cast<float>(1 - settings.rate * settings.weight_decay);
  call.step_size = static_cast<float>(settings.rate / bias_correction(settings.beta1));
  call.one_minus_beta1 = static_cast<float>(1 - settings.beta1);
  call.beta2 = static_cast<float>(settings.beta2);
  call.one_minus_beta2 = static_cast<float>(1 - settings.beta2);
  call.correction = static_cast<float>(std::sqrt(bias_correction(settings.beta2)));
  call.epsilon = static_cast<float>(settings.epsilon);
  while (!tensors.empty()) {
    const size_t count = std::min<size_t>(tensors.size(), Adamw::kMostTensors);
    int blocks = 0;
    for (size_t i = 0; i < count; ++i) {
      call.tensors[i] = tensors[i];
      blocks += divide_up(tensors[i].size, kChunk);
      call.end_blocks[i] = blocks;
    }
    launch_blocks(adamw, call, blocks, kAdamwThreads);
    tensors = tensors.subspan(count);
  }
}

}  // namespace gpu
