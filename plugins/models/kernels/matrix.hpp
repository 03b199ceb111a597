// A view of floats in CPU memory, which is all that the kernels know of tensors.
#pragma once

#include <algorithm>
#include <cstdint>

namespace models::kernels {

template <class Element>
struct View {
  Element* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = columns;
  // Only the operands of a matmul may have a column stride other than 1.
  int64_t column_stride = 1;

  Element* row(int64_t index) const { return data + index * row_stride; }

  View row_range(int64_t first, int64_t count) const {
    return {row(first), count, columns, row_stride, column_stride};
  }
  View column_range(int64_t first, int64_t count) const {
    return {data + first * column_stride, rows, count, row_stride, column_stride};
  }
  // Up to `most` columns: fewer at the matrix's right edge.
  View columns_from(int64_t first, int64_t most) const {
    return column_range(first, std::min(most, columns - first));
  }
  // Moves the origin and keeps the size, for callers that ignore it. An empty view stays empty.
  View shifted(int64_t down, int64_t across) const {
    return data == nullptr ? *this : row_range(down, rows).column_range(across, columns);
  }
  View transposed() const { return {data, columns, rows, column_stride, row_stride}; }

  template <class Other>
  operator View<const Other>() const {
    return {data, rows, columns, row_stride, column_stride};
  }
};

using Matrix = View<float>;
using ConstMatrix = View<const float>;

// The upper half of a float's bits.
enum class Bfloat16 : uint16_t {};

constexpr int64_t divide_up(int64_t value, int64_t step) { return (value + step - 1) / step; }
constexpr int64_t round_up(int64_t value, int64_t step) { return divide_up(value, step) * step; }

}  // namespace models::kernels
