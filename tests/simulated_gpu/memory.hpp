// Device memory is CPU memory, its *backing*, behind an address that the CPU cannot dereference.
// Code that reads or writes device memory directly therefore ends with SIGSEGV, as it would with a
// real GPU.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <optional>

namespace simulated_gpu {

// In bytes. SIMULATED_GPU_MEMORY sets the total, and an allocation beyond it fails as CUDA's does.
int64_t total_memory();
int64_t free_memory();

c10::Allocator& device_allocator();
c10::Allocator& pinned_allocator();
// Whether `data` is the start of a block from `pinned_allocator`.
bool is_pinned(const void* data);

c10::Storage backing_of(const c10::Storage& storage);
c10::Storage storage_on(c10::Device device, const c10::Storage& backing);
// Moves a device's storage to the memory that its backing has now. Call it after a resize.
void rebind(const c10::Storage& storage, const c10::Storage& backing);

// Expires when the storage's present memory is freed. Borrowed memory has none.
std::optional<std::weak_ptr<const void>> lifetime_of(const c10::Storage& storage);

// Sets every bit, which is NaN in every floating-point type and -1 as an index.
void poison(const c10::Storage& backing);

// A tensor on `storage`, and so on its device, with the dtype, shape and strides of `like`.
at::Tensor tensor_on(const c10::Storage& storage, const at::Tensor& like);

}  // namespace simulated_gpu
