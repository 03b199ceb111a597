// The kernels as LibTorch operators, named trainhost::NAME. The host registers them, and plugins
// call them by name, so no plugin is built with nvcc or links CUDA.
#pragma once

#include <c10/core/DispatchKey.h>

namespace gpu {

// For the tensors of this backend: CUDA, or the CPU in the tests. Only the first call counts.
void register_operators(c10::DispatchKey backend);

}  // namespace gpu
