// The table th_tensors, through which plugins and the host itself reach LibTorch.
#include "host/tensor/table.hpp"

#include <ATen/DLConvertor.h>

#include "host/support/error.hpp"
#include "host/tensor/runtime.hpp"
#include "host/tensor/services.hpp"

namespace trainhost {
namespace {

using Dtype = std::pair<th_dtype, at::ScalarType>;
constexpr std::array kDtypes{
    Dtype{TH_F32, at::kFloat},  Dtype{TH_I64, at::kLong}, Dtype{TH_I32, at::kInt},
    Dtype{TH_BOOL, at::kBool},  Dtype{TH_U8, at::kByte},  Dtype{TH_U16, at::kUInt16},
    Dtype{TH_U32, at::kUInt32}, Dtype{TH_F16, at::kHalf}, Dtype{TH_BF16, at::kBFloat16},
    Dtype{TH_F64, at::kDouble},
};

c10::TensorImpl* impl_of(th_tensor* handle) { return reinterpret_cast<c10::TensorImpl*>(handle); }

th_tensor* retain(th_tensor* handle) { return th::wrap(th::unwrap(handle)).release(); }

void release(th_tensor* handle) {
  if (handle != nullptr) c10::raw::intrusive_ptr::decref(impl_of(handle));
}

th_layout layout(th_tensor* handle) {
  if (handle == nullptr) return {};
  const at::Tensor tensor = th::unwrap(handle);
  const auto* dtype = std::ranges::find(kDtypes, tensor.scalar_type(), &Dtype::second);
  const bool is_plain =
      tensor.is_cpu() && tensor.layout() == at::kStrided && tensor.is_contiguous();
  return {dtype == kDtypes.end() ? 0 : dtype->first, tensor.sizes().size(), tensor.sizes().data(),
          is_plain ? tensor.data_ptr() : nullptr};
}

th_error* create(th_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                 th_tensor** result) {
  return th::guard([&] {
    const at::IntArrayRef sizes(shape, rank);
    const at::TensorOptions options(scalar_type(dtype));
    if (data == nullptr) {
      *result = th::wrap(at::zeros(sizes, options.device(run_device()))).release();
      return;
    }
    // From pinned memory, the copy to a GPU does not hold up this thread.
    const c10::DeviceGuard on_device(run_device());
    const at::Tensor staged = at::empty(sizes, options.pinned_memory(!run_device().is_cpu()));
    std::memcpy(staged.data_ptr(), data, staged.nbytes());
    *result = th::wrap(staged.to(run_device(), staged.scalar_type(), true)).release();
  });
}

th_error* call(const char* name, const th_argument* arguments, size_t argument_count,
               th_tensor** results, size_t result_count) {
  return th::guard(
      [&] { call_operator(name, {arguments, argument_count}, {results, result_count}); });
}

th_error* attach(th_tensor* value, th_tensor* const* inputs, size_t count,
                 const th_gradient* gradient, th_tensor** result) {
  return th::guard(
      [&] { *result = th::wrap(attach_gradient(value, {inputs, count}, *gradient)).release(); });
}

th_error* to_dlpack(th_tensor* handle, DLManagedTensorVersioned** managed) {
  return th::guard([&] { *managed = at::toDLPackVersioned(th::unwrap(handle).detach()); });
}

th_error* from_dlpack(DLManagedTensorVersioned* managed, th_tensor** result) {
  return th::guard([&] { *result = th::wrap(at::fromDLPackVersioned(managed)).release(); });
}

}  // namespace

at::ScalarType scalar_type(th_dtype dtype) {
  const auto* found = std::ranges::find(kDtypes, dtype, &Dtype::first);
  if (found == kDtypes.end()) fail("{} is no dtype of a tensor", dtype);
  return found->second;
}

th_tensors& changeable_tensor_table() {
  static constinit th_tensors table{
      sizeof(th_tensors), retain, release, layout, create, call, attach, to_dlpack, from_dlpack};
  return table;
}

const th_tensors& tensor_table() { return changeable_tensor_table(); }

}  // namespace trainhost
