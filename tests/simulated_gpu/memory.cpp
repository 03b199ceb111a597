#include "tests/simulated_gpu/memory.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <set>

#include "tests/simulated_gpu/device.hpp"

namespace simulated_gpu {
namespace {

// On x86-64, an address with this bit is not canonical, and any access to it faults.
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 62U;

// Turns a backing's address into the device's, and the device's into the backing's.
void* translate(const void* address) {
  if (address == nullptr) return nullptr;
  return std::bit_cast<void*>(std::bit_cast<uintptr_t>(address) ^ kDeviceBit);
}

// The context of a device's DataPtr. It is the only strong reference, so that weak ones expire
// when the memory is freed.
struct Allocation {
  std::shared_ptr<const c10::Storage> backing;
  int64_t bytes;
};

std::atomic<int64_t> bytes_in_use = 0;

void free_allocation(void* context) {
  const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(context));
  bytes_in_use -= allocation->bytes;
}

const Allocation* allocation_of(const c10::Storage& storage) {
  return storage.data_ptr().cast_context<Allocation>(free_allocation);
}

c10::DataPtr device_pointer(c10::Device device, const c10::Storage& backing) {
  const auto bytes = static_cast<int64_t>(backing.nbytes());
  TORCH_CHECK_WITH(OutOfMemoryError, bytes <= free_memory(),
                   "CUDA out of memory. Tried to allocate ", bytes, " bytes");
  bytes_in_use += bytes;
  return {translate(backing.data()), new Allocation{std::make_shared<c10::Storage>(backing), bytes},
          free_allocation, device};
}

class DeviceAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Storage backing({}, static_cast<int64_t>(bytes), c10::GetCPUAllocator(),
                               /*resizable=*/true);
    poison(backing);
    return device_pointer(current_device(), backing);
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(translate(to), translate(from), bytes);
  }
};

class PinnedAllocator final : public c10::Allocator {
 public:
  // Never destroyed, since a plugin may hold a tensor until the process ends.
  static PinnedAllocator& instance() {
    static auto& only = *new PinnedAllocator;
    return only;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* block = c10::alloc_cpu(bytes);
    const std::scoped_lock lock(mutex_);
    if (block != nullptr) blocks_.insert(block);
    return {block, block, release, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  bool holds(const void* block) {
    const std::scoped_lock lock(mutex_);
    return blocks_.contains(block);
  }

 private:
  static void release(void* block) {
    const std::scoped_lock lock(instance().mutex_);
    instance().blocks_.erase(block);
    c10::free_cpu(block);
  }

  std::mutex mutex_;
  std::set<const void*> blocks_;
};

}  // namespace

int64_t total_memory() {
  static const char* const setting = std::getenv("SIMULATED_GPU_MEMORY");
  return setting != nullptr ? std::stoll(setting) : 80'000'000'000;
}

int64_t free_memory() { return total_memory() - bytes_in_use; }

c10::Allocator& device_allocator() {
  static auto& only = *new DeviceAllocator;
  return only;
}

c10::Allocator& pinned_allocator() { return PinnedAllocator::instance(); }

bool is_pinned(const void* data) { return PinnedAllocator::instance().holds(data); }

c10::Storage backing_of(const c10::Storage& storage) {
  if (const Allocation* allocation = allocation_of(storage)) return *allocation->backing;
  // The storage has dropped its memory, or borrows it, as through DLPack.
  return {{},
          storage.nbytes(),
          c10::DataPtr(translate(storage.data()), c10::kCPU),
          c10::GetCPUAllocator(),
          storage.resizable()};
}

c10::Storage storage_on(c10::Device device, const c10::Storage& backing) {
  return {{},
          backing.nbytes(),
          device_pointer(device, backing),
          &device_allocator(),
          /*resizable=*/true};
}

void rebind(const c10::Storage& storage, const c10::Storage& backing) {
  storage.set_data_ptr_noswap(device_pointer(storage.device(), backing));
  storage.set_nbytes(backing.nbytes());
}

std::optional<std::weak_ptr<const void>> lifetime_of(const c10::Storage& storage) {
  const Allocation* allocation = allocation_of(storage);
  if (allocation == nullptr) return std::nullopt;
  return allocation->backing;
}

void poison(const c10::Storage& backing) {
  if (backing.nbytes() > 0) std::memset(backing.mutable_data(), 0xff, backing.nbytes());
}

at::Tensor tensor_on(const c10::Storage& storage, const at::Tensor& like) {
  const c10::DispatchKeySet keys(storage.device().is_cpu() ? c10::DispatchKey::CPU
                                                           : c10::DispatchKey::CUDA);
  at::Tensor tensor =
      at::detail::make_tensor<c10::TensorImpl>(c10::Storage(storage), keys, like.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(),
                                                      like.storage_offset());
  return tensor;
}

}  // namespace simulated_gpu
