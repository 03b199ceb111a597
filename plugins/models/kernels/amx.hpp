// bfloat16 matrix multiplication on Intel's AMX, for which Highway has no operations.
#pragma once

#include "models/kernels/matrix.hpp"

namespace models::kernels {

// An AMX register holds this many rows, each of this many 32-bit words.
inline constexpr int kAmxSide = 16;

// Whether the processor has AMX, the SIMD target is AVX-512, and Linux lets this process use AMX.
bool can_use_amx();

// matmul_small_pairs on AMX. It needs can_use_amx(), a `left` that is not transposed, and a
// `right` that lies in a panel of tile_columns() columns.
void matmul_small_on_amx(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend);

}  // namespace models::kernels
