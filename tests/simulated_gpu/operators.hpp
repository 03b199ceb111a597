#pragma once

namespace simulated_gpu {

// Gives the device a kernel for each ATen operator that has one on the CPU, and for attention.
// LibTorch composes the other operators from these.
void register_operators();

}  // namespace simulated_gpu
