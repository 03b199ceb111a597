// What CUDA demands of an operator's arguments, and which calls make the CPU wait.
#pragma once

#include "tests/simulated_gpu/stack.hpp"

namespace simulated_gpu {

// The device that runs the call. Throws if the arguments are on more than one.
c10::Device device_of_call(const c10::OperatorHandle& op, const Stack& arguments);

// Whether the call would return only after the device has finished all earlier work.
bool waits_for_device(const c10::OperatorHandle& op, const Stack& arguments);

}  // namespace simulated_gpu
