// Before a kernel is first used, it computes a small example, forward and backward, beside its
// plain form on the CPU. One that differs or fails is not used.
#pragma once

#include "models/operations/operations.hpp"

namespace models {

// The same object for every dtype. Call it on one thread, outside a pass.
const Operations& checked_gpu_operations(at::Device device, at::ScalarType dtype, const Warn& warn);

}  // namespace models
