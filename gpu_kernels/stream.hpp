#pragma once

#include <cuda_runtime.h>

namespace gpu {

// LibTorch's stream for this thread. It is apart so that nvcc never parses LibTorch's headers.
cudaStream_t current_stream();

}  // namespace gpu
