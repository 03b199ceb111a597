#include <c10/cuda/CUDAStream.h>

#include "gpu_kernels/stream.hpp"

namespace gpu {

cudaStream_t current_stream() { return c10::cuda::getCurrentCUDAStream(); }

}  // namespace gpu
