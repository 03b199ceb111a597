// Matmul micro-kernels on one thread, of operands that are in its cache.
#pragma once

#include "models/kernels/matrix.hpp"

namespace models::kernels {

// A tile of the result stays in registers while the depth is walked.
inline constexpr int kTileRows = 6;
int64_t tile_columns();

// result = left * right + addend, where `right` is not transposed. The addend may be empty, or the
// result itself.
void matmul_small(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend = {});

// Whether the SIMD target multiplies pairs of bfloat16 as fast as single floats.
bool can_multiply_pairs();
// matmul_small for operands from pair_up. It needs can_multiply_pairs().
void matmul_small_pairs(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend);

}  // namespace models::kernels
