// A simulated GPU, for testing the CUDA paths of the host and its plugins on a machine with none.
//
// A CPU-only LibTorch leaves the device type `cuda` free. The simulator takes it, so every
// `is_cuda()` branch runs. It computes with the CPU's kernels, and refuses what CUDA would refuse.
// This file implements the host's interface to CUDA, in place of host/tensor/without_cuda.cpp.
#include "gpu_kernels/operators.hpp"
#include "host/tensor/cuda.hpp"
#include "tests/simulated_gpu/device.hpp"
#include "tests/simulated_gpu/graph.hpp"
#include "tests/simulated_gpu/memory.hpp"
#include "tests/simulated_gpu/nccl.hpp"
#include "tests/simulated_gpu/operators.hpp"

namespace {

// A program's constructors run after those of its libraries, so LibTorch has registered its own
// kernels by now, and no tensor exists yet.
[[gnu::constructor]] void install_simulator() {
  simulated_gpu::register_device();
  gpu::register_operators(c10::DispatchKey::CPU);
  simulated_gpu::register_operators();
}

}  // namespace

namespace trainhost::cuda {

bool is_built() { return true; }

int device_count() { return simulated_gpu::device_count(); }

std::string use_device(int index) {
  simulated_gpu::set_current_device(static_cast<c10::DeviceIndex>(index));
  return "Simulated GPU";
}

std::pair<int64_t, int64_t> free_and_total_memory() {
  return {simulated_gpu::free_memory(), simulated_gpu::total_memory()};
}

c10::intrusive_ptr<c10d::Backend> nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                       int size, std::chrono::milliseconds timeout) {
  return simulated_gpu::make_nccl(store, rank, size, timeout);
}

std::function<void()> capture(const std::function<void()>& work) {
  const auto graph = std::make_shared<simulated_gpu::Graph>();
  graph->capture(simulated_gpu::current_device(), work);
  return [graph] { graph->replay(); };
}

}  // namespace trainhost::cuda
