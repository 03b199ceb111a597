// The fused GPU kernels, as the CPU launches them: on the current stream, without waiting. They
// compute in float32 whatever their operands' dtypes, and use no atomics, so their results repeat.
#pragma once

#include <cstdint>
#include <span>

namespace gpu {

enum class Dtype { kFloat, kBfloat16, kHalf };

// A matrix in device memory. A vector is one row, and an operand that is left out has no rows.
struct Matrix {
  void* data = nullptr;
  Dtype dtype = Dtype::kFloat;
  int rows = 0;
  int columns = 0;
  // The elements from one row to the next.
  int stride = 0;
};

// The masks of models::Dropout, from a seed for each row. Without seeds, nothing is dropped.
struct Dropout {
  const int64_t* seeds = nullptr;
  uint32_t threshold = 0;
  float scale = 1;
};

// output = residual + dropout(branch). The residual is optional.
struct AddDropped {
  Matrix residual, branch;
  Dropout dropout;
  Matrix output;
};
void launch(const AddDropped& call);

// A norm holds a row in the registers of one block.
inline constexpr int kWidestNorm = 8192;

// sum = residual + dropout(branch), and output = norm(sum) * gain + bias. The bias is optional, and
// so are the branch and the sum together.
struct AddNorm {
  Matrix residual, branch;
  Dropout dropout;
  Matrix gain, bias;
  // LayerNorm subtracts the mean; RMSNorm does not.
  bool centred;
  float epsilon;
  Matrix sum, output;
  // For each row, its mean and its reciprocal standard deviation.
  float* statistics;
};
void launch(const AddNorm& call);

struct AddNormBackward {
  Matrix sum, gain;
  const float* statistics;
  bool centred;
  Dropout dropout;
  // `grad_sum` and `grad_branch` are optional.
  Matrix grad_output, grad_sum, grad_residual, grad_branch;
  int blocks;
  // Optional. Each block writes a row of these, and their column sums are the gradients of the
  // gain and the bias, and the column sums of `grad_branch`.
  Matrix gain_terms, bias_terms, branch_terms;
};
void launch(const AddNormBackward& call);

enum class Function { kGelu, kGeluTanh, kRelu, kSquaredRelu, kSilu };

// output = function(input) * values, where the values are optional: a gated activation has them.
struct Activate {
  Function function;
  Matrix input, values, output;
};
void launch(const Activate& call);

// The next two also sum their results over each tile of so many rows, for the gradient of a bias.
inline constexpr int kTileRows = 64;

struct ActivateBackward {
  Function function;
  Matrix input, values, grad_output, grad_input, grad_values;
  // Optional.
  Matrix input_terms, values_terms;
};
void launch(const ActivateBackward& call);

// A row of the output has the queries, the keys, then the values. The queries are the widest.
struct Join {
  Matrix queries, keys, values, output, terms;
};
void launch(const Join& call);

// RoPE. A row of the output has the rotated queries, the rotated keys, then the values.
struct Rotate {
  Matrix queries, keys, values;
  int head_size;
  // For each position, the cosines of its angles and then their sines. With n angles, the channels
  // i and i + n of a head are a pair.
  Matrix rope_cache;
  const int64_t* positions;
  // -1 rotates back, which gives the gradient.
  float sign;
  Matrix output;
};
void launch(const Rotate& call);

// Each row's cross-entropy, for the logits soft_cap(products + bias). The bias is optional, and a
// cap of 0 is none.
struct CrossEntropy {
  Matrix products, bias;
  float soft_cap;
  const int64_t* labels;
  float smoothing;
  // Optional. The products are then replaced by the gradient of the sum of weights[i] * losses[i].
  const float* weights;
  float* losses;
};
void launch(const CrossEntropy& call);

inline constexpr int kWidestPagedHead = 1024;

// Attention of one query for each row and head, to keys that are scattered over a KV cache.
struct AttendPaged {
  Matrix queries, keys, values;
  int head_size;
  // Row i sees the cache's rows from slots[offsets[i]] up to slots[offsets[i + 1]].
  const int64_t* offsets;
  const int64_t* slots;
  // If above 0, it sees only so many of the last.
  int window;
  float scale, soft_cap;
  // Optional. The relative position bias of models::Scoring. A query is at its last key's position.
  Matrix bias;
  Matrix output;
};
void launch(const AttendPaged& call);

struct AdamwTensor {
  float* value;
  float* gradient;
  float* exp_avg;
  float* exp_avg_sq;
  // Optional. It gets the new value in `copy_dtype`.
  void* copy;
  Dtype copy_dtype;
  int64_t size;
};

struct AdamwSettings {
  // On the device: the factor for the gradients. If it is NaN, only the gradients change.
  const float* gradient_scale;
  double rate, beta1, beta2, epsilon, weight_decay;
  int64_t step;
};

// One update, which also zeroes the gradients.
void launch_adamw(std::span<const AdamwTensor> tensors, const AdamwSettings& settings);

}  // namespace gpu
