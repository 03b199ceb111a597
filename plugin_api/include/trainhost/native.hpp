// The native tier: handles as at::Tensor. A plugin that includes this links the host's LibTorch,
// and must be rebuilt when LibTorch changes.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/version.h>

#include <trainhost/tensor.hpp>

// The host looks for this text in a library's file, so that it can refuse a mismatch by name
// before the loader fails on some missing symbol.
#if _GLIBCXX_USE_CXX11_ABI
#define TH_LIBTORCH_BUILD "trainhost-libtorch=" TORCH_VERSION
#else
#define TH_LIBTORCH_BUILD "trainhost-libtorch=" TORCH_VERSION " (old C++ ABI)"
#endif

namespace th {

// Puts that text into every library that includes this header. No linker discards a constructor.
[[gnu::constructor]] inline void keep_libtorch_build() {
  asm volatile("" ::"r"(TH_LIBTORCH_BUILD));
}

// A handle is the tensor's c10::TensorImpl, and shares its reference count.
inline at::Tensor unwrap(th_tensor* handle) {
  if (handle == nullptr) return {};
  using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  return at::Tensor(Pointer::reclaim_copy(reinterpret_cast<c10::TensorImpl*>(handle)));
}

inline at::Tensor unwrap(const Tensor& tensor) { return unwrap(tensor.get()); }

inline Tensor wrap(at::Tensor tensor) {
  if (!tensor.defined()) return {};
  return Tensor::adopt(reinterpret_cast<th_tensor*>(tensor.unsafeReleaseTensorImpl()));
}

// The host's buffer for a bound parameter's gradient, or an undefined tensor if it has none. It is
// float32 whatever the parameter's dtype. A kernel may add to the buffer directly, and give
// autograd no gradient for the parameter. Asking for it marks the parameter as touched in this
// step.
inline at::Tensor gradient_buffer(const at::Tensor& parameter) {
  if (!parameter.requires_grad() || !parameter.is_leaf()) return {};
  const at::Tensor& buffer = parameter.grad();
  if (buffer.defined()) buffer.unsafeGetTensorImpl()->bump_version();
  return buffer;
}

}  // namespace th
