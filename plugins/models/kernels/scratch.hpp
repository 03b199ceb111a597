#pragma once

#include <hwy/aligned_allocator.h>

#include "models/kernels/matrix.hpp"

namespace models::kernels {

// Aligned memory that only grows, so that a steady step allocates nothing.
class Scratch {
 public:
  // Invalidates the matrix that the previous call returned.
  Matrix matrix(int64_t rows, int64_t columns) {
    const auto size = static_cast<size_t>(rows * columns);
    if (floats_.size() < size) floats_.resize(size);
    return {floats_.data(), rows, columns};
  }

 private:
  hwy::AlignedVector<float> floats_;
};

}  // namespace models::kernels
