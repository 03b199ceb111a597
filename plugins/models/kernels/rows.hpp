// Single passes over the rows of a matrix.
#pragma once

#include "models/kernels/dropout.hpp"
#include "models/kernels/matrix.hpp"

namespace models::kernels {

// output = residual + dropout(input). With dropout, the residual may be empty.
void add_dropped(ConstMatrix residual, ConstMatrix input, const Dropout& dropout, Matrix output);

// Adds every row to `sums`, unless that is null.
void add_column_sums(ConstMatrix matrix, float* sums);

// rows[i] += scale * table[indices[i]]
void add_from_table(ConstMatrix table, const int64_t* indices, float scale, Matrix rows);

// table[indices[i]] += scale * rows[i]
void add_to_table(ConstMatrix rows, const int64_t* indices, float scale, Matrix table);

// table[indices[i]] = rows[i], for indices that all differ.
void copy_to_table(ConstMatrix rows, const int64_t* indices, Matrix table);

// Rotary position embeddings (RoPE). `rope_cache` has n cosines, then n sines, for each position.
// In each of a row's first `heads` heads, channels i and n + i are rotated as a pair, and the rest
// are copied. A `sign` of -1 gives the inverse rotation.
void rotate(ConstMatrix input, ConstMatrix rope_cache, const int64_t* positions, int64_t heads,
            int64_t head_size, float sign, Matrix output);

}  // namespace models::kernels
