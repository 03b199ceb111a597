#include "host/tensor/cuda.hpp"

#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "gpu_kernels/operators.hpp"

namespace trainhost::cuda {

bool is_built() { return true; }

int device_count() { return c10::cuda::device_count(); }

std::string use_device(int index) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(static_cast<c10::DeviceIndex>(index));
  gpu::register_operators(c10::DispatchKey::CUDA);
  return at::cuda::getCurrentDeviceProperties()->name;
}

std::pair<int64_t, int64_t> free_and_total_memory() {
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return {free, total};
}

c10::intrusive_ptr<c10d::Backend> nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                       int size, std::chrono::milliseconds timeout) {
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, size, options);
}

std::function<void()> capture(const std::function<void()>& work) {
  // Graphs run one at a time, and each one's result is copied out at once, so they share memory.
  // A pool ends with its last graph, and cannot be used again.
  static std::weak_ptr<const at::cuda::MempoolId_t> shared_pool;
  auto pool = shared_pool.lock();
  if (!pool)
    shared_pool = pool = std::make_shared<at::cuda::MempoolId_t>(at::cuda::graph_pool_handle());
  static const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool();
  c10::cuda::device_synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();  // Their pool cannot take from the cache.
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  const c10::cuda::CUDAStreamGuard on_stream(stream);
  // Meanwhile another thread may be copying the next batch to the device.
  graph->capture_begin(*pool, cudaStreamCaptureModeThreadLocal);
  work();
  graph->capture_end();
  return [graph, pool] { graph->replay(); };
}

}  // namespace trainhost::cuda
