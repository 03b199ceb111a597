// Copies that put an operand into the layout that a matmul reads fastest. Each runs on one thread,
// and takes a matrix that has contiguous rows or contiguous columns.
#pragma once

#include "models/kernels/scratch.hpp"

namespace models::kernels {

void copy(ConstMatrix from, Matrix to);

// Row p of `panels` becomes the p-th `width` columns of `from`, as a matrix of that width.
void cut_into_panels(ConstMatrix from, int64_t width, Matrix panels);

// Rounds to bfloat16, and puts rows 2i and 2i + 1 together in the 32-bit elements of row i. An odd
// row is paired with zeros. The result is contiguous in the same direction as `from`.
ConstMatrix pair_up(ConstMatrix from, Scratch& memory);

// The same values as floats, contiguous in the same direction.
ConstMatrix widen(View<const Bfloat16> from, Scratch& memory);
inline ConstMatrix widen(ConstMatrix from, Scratch& /*memory*/) { return from; }

// Whether rounding to bfloat16 changes nothing.
bool fits_bfloat16(ConstMatrix matrix);

}  // namespace models::kernels
