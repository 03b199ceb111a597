// A bias's gradient is the column sums of its layer's output gradient. The kernel that writes that
// gradient can add up its rows on the way, which saves reading it again. The layer's request and
// the kernel's partial sums travel with the tensors, so they also pass from one block to another.
#pragma once

#include <ATen/core/Tensor.h>

namespace models {

// In the forward pass: asks whichever kernel makes this output's gradient for its column sums.
void request_column_sums(const at::Tensor& output);
bool wants_column_sums(const at::Tensor& output);

// Float32 rows for a kernel to fill, such that they add up to the gradient's rows. There is one for
// each block of rows, which by default is a tile of the column-wise kernels.
at::Tensor new_partial_sums(const at::Tensor& gradient, std::optional<int64_t> blocks = {});

// In at least float32. It uses the partial sums unless the gradient has changed since.
at::Tensor column_sums(const at::Tensor& gradient);

}  // namespace models
