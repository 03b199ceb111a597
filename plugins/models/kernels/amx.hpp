// Products of bfloat16 on Intel's matrix unit, for which Highway has no operations.
#pragma once

#include "models/kernels/matrix.hpp"

namespace models::kernels {

// A register holds this many rows, each of this many 32-bit words.
inline constexpr int kAmxSide = 16;

// Whether the processor has it, the SIMD target is AVX-512, and Linux lets this process use it.
bool can_use_amx();

// If so, this is multiply_small_pairs, where `left` is not transposed either and `right` lies in a
// panel of tile_columns().
void multiply_small_on_amx(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend);

}  // namespace models::kernels
