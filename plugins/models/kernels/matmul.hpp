// Matrix multiplication on all threads. Each element is summed in the same order whatever the
// number of rows or threads.
#pragma once

#include "models/kernels/matrix.hpp"

namespace models::kernels {

// A vector, or null, as the addend of every row.
inline ConstMatrix each_row(const float* vector) { return {.data = vector, .row_stride = 0}; }

// kBfloat16 lets a matmul round its operands, where that makes it faster. Sums are always floats.
enum class Precision { kFloat, kBfloat16 };

// result = left * right + addend. Either operand may be transposed. The addend may be empty, or the
// result itself.
void matmul(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend,
            Precision precision);

// A right operand, packed once for many matmuls.
class PackedMatrix {
 public:
  static int64_t floats_for(ConstMatrix matrix, Precision precision);

  // `memory` has room for floats_for(matrix, precision) floats, and outlives this object.
  PackedMatrix(ConstMatrix matrix, Precision precision, float* memory);

  // result = left * this + addend
  void matmul(ConstMatrix left, Matrix result, ConstMatrix addend) const;

 private:
  Precision precision_;
  ConstMatrix panels_;
};

}  // namespace models::kernels
