#pragma once

#include "tests/simulated_gpu/stack.hpp"

namespace simulated_gpu {

// The bytes that a call has moved, if it reads each operand once and writes each result once. No
// cache is assumed. A view or an allocation moves none.
int64_t traffic_of(const c10::OperatorHandle& op, const Stack& arguments, const Stack& results);

}  // namespace simulated_gpu
