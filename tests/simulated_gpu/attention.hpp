// Stand-ins for the attention operators that only CUDA has: FlashAttention-2 and the
// memory-efficient kernel. They check the real kernels' contracts and lay out their results as
// those do, but compute in fp32 with the CPU's flash attention.
#pragma once

#include "tests/simulated_gpu/stack.hpp"

namespace simulated_gpu {

// Null for any other operator.
Kernel attention_stand_in(std::string_view name);

}  // namespace simulated_gpu
