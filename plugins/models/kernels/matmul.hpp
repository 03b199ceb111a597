// Matrix multiplication on all threads. Each element is summed in the same order whatever the
// number of rows or threads.
#pragma once

#include <functional>
#include <memory>

#include "models/kernels/weights.hpp"

namespace models::kernels {

// A vector, or null, as the addend of every row.
inline ConstMatrix each_row(const float* vector) { return {.data = vector, .row_stride = 0}; }

// kBfloat16 lets a matmul round its operands, where that makes it faster. Sums are always floats.
enum class Precision { kFloat, kBfloat16 };

// result = left * right + addend. Either operand may be transposed. The addend may be empty, or the
// result itself.
void matmul(ConstMatrix left, const Weights& right, Matrix result, ConstMatrix addend,
            Precision precision);

// In float, a matmul sums this many terms at a time from zero, and then adds them to the result.
int64_t terms_in_partial_sum(int64_t depth);

// A right operand, packed once for many matmuls.
class PackedMatrix {
 public:
  // Gives aligned room for so many floats, which outlives the matrix.
  using Allocate = std::function<float*(int64_t floats)>;

  PackedMatrix() = default;
  PackedMatrix(const PackedMatrix&) = delete;
  PackedMatrix& operator=(const PackedMatrix&) = delete;
  virtual ~PackedMatrix() = default;

  // result = left * this + addend, where `left` is not transposed.
  virtual void matmul(ConstMatrix left, Matrix result, ConstMatrix addend) const = 0;
};

// Its results are those of `matmul`, bit for bit.
std::unique_ptr<PackedMatrix> pack(const Weights& right, Precision precision,
                                   const PackedMatrix::Allocate& allocate);

}  // namespace models::kernels
