// All that needs CUDA's headers. A build without them has without_cuda.cpp in place of cuda.cpp.
#pragma once

#include <c10/util/intrusive_ptr.h>

#include <chrono>
#include <functional>
#include <string>

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace trainhost::cuda {

bool is_built();
int device_count();
// Makes it this thread's device, registers our kernels, and returns its name.
std::string use_device(int index);
// The bytes that are free on this thread's device, and all that it has.
std::pair<int64_t, int64_t> free_and_total_memory();

c10::intrusive_ptr<c10d::Backend> nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                       int size, std::chrono::milliseconds timeout);

// Records the kernels that `work` launches, without running them. Each call of the result runs
// them.
std::function<void()> capture(const std::function<void()>& work);

}  // namespace trainhost::cuda
