#pragma once

#include <variant>

#include "models/kernels/layout.hpp"

namespace models::kernels {

// The right operand of a matmul. One that is stored in bfloat16 is widened a block at a time.
class Weights {
 public:
  template <class Element>
  Weights(View<Element> matrix)  // NOLINT(google-explicit-constructor)
      : matrix_(View<const Element>(matrix)), rows_(matrix.rows), columns_(matrix.columns) {}

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }

  Weights transposed() const {
    return std::visit([](auto matrix) { return Weights(matrix.transposed()); }, matrix_);
  }

  // Up to `rows` by `columns` elements: fewer at the edges. They may lie in `memory`.
  ConstMatrix block(int64_t top, int64_t rows, int64_t first, int64_t columns,
                    Scratch& memory) const {
    const auto as_floats = [&](auto matrix) {
      return widen(matrix.row_range(top, std::min(rows, rows_ - top)).columns_from(first, columns),
                   memory);
    };
    return std::visit(as_floats, matrix_);
  }

  // Whether rounding to bfloat16 changes nothing.
  bool fits_bfloat16() const {
    const auto* floats = std::get_if<ConstMatrix>(&matrix_);
    return floats == nullptr || kernels::fits_bfloat16(*floats);
  }

 private:
  std::variant<ConstMatrix, View<const Bfloat16>> matrix_;
  int64_t rows_, columns_;
};

}  // namespace models::kernels
