#include <stdexcept>

#include "host/tensor/cuda.hpp"

namespace trainhost::cuda {
namespace {

[[noreturn]] void unavailable() { throw std::logic_error("this trainhost was built without CUDA"); }

}  // namespace

bool is_built() { return false; }

int device_count() { return 0; }

std::string use_device(int /*index*/) { unavailable(); }

std::pair<int64_t, int64_t> free_and_total_memory() { unavailable(); }

c10::intrusive_ptr<c10d::Backend> nccl(const c10::intrusive_ptr<c10d::Store>& /*store*/,
                                       int /*rank*/, int /*size*/,
                                       std::chrono::milliseconds /*timeout*/) {
  unavailable();
}

std::function<void()> capture(const std::function<void()>& /*work*/) { unavailable(); }

}  // namespace trainhost::cuda
