// Matrix products. Each element is summed in the same order whatever the number of rows or threads.
#pragma once

#include "models/kernels/scratch.hpp"

namespace models::kernels {

// A vector, or null, as the addend of every row.
inline ConstMatrix each_row(const float* vector) { return {.data = vector, .row_stride = 0}; }

// result = left * right + addend, on all threads. Either operand may be transposed. The addend may
// be empty, or the result itself.
void multiply(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend = {});

// The same on this thread, for operands that are in its cache. `right` is not transposed.
void multiply_small(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend = {});

// Either `from` or its transpose has contiguous rows.
void copy(ConstMatrix from, Matrix to);

// A right operand, laid out once for many products.
class PackedMatrix {
 public:
  explicit PackedMatrix(ConstMatrix matrix);
  PackedMatrix(const PackedMatrix&) = delete;
  PackedMatrix& operator=(const PackedMatrix&) = delete;

  // result = left * this + addend
  void multiply(ConstMatrix left, Matrix result, ConstMatrix addend) const;

 private:
  Scratch memory_;
  ConstMatrix panels_;
};

}  // namespace models::kernels
