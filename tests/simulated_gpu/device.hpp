// The simulated devices, with their streams and events. Every kernel has ended when its launch
// returns, so a stream only tells whether a graph is being captured.
#pragma once

#include <c10/core/Device.h>

namespace simulated_gpu {

// Tells LibTorch that there are CUDA devices, and how to allocate their memory.
void register_device();

// Eight, or as many as CUDA_VISIBLE_DEVICES lists.
c10::DeviceIndex device_count();

// As in CUDA, each thread has its own current device, and starts on device 0.
c10::Device current_device();
void set_current_device(c10::DeviceIndex index);

}  // namespace simulated_gpu
