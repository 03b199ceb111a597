// Matmuls for decoding, whose speed is that of reading the weights from memory. The weights lie in
// the order in which they are read, in as few bytes as they allow, and are widened in registers.
#pragma once

#include "models/kernels/matmul.hpp"

namespace models::kernels {

// kFloat, and kBfloat16 for weights that fit it, give the bits of `matmul` in float.
//
// kInt8 rounds each group of up to 128 weights of a column to 8 bits with a scale of its own, and
// the same groups of the left operand to 16 bits.
enum class Storage { kFloat, kBfloat16, kInt8 };

std::unique_ptr<PackedMatrix> pack_for_streaming(const Weights& right, Storage storage,
                                                 const PackedMatrix::Allocate& allocate);

}  // namespace models::kernels
