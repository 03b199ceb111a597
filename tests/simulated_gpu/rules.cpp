#include "tests/simulated_gpu/rules.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "tests/simulated_gpu/device.hpp"
#include "tests/simulated_gpu/memory.hpp"

namespace simulated_gpu {
namespace {

// These operators read a CPU tensor with no dimensions as a number, and pass it to the kernel.
bool takes_cpu_scalars(const c10::OperatorHandle& op) {
  constexpr std::array<std::string_view, 6> kOthers{
      "fill_", "floor_divide", "floor_divide_", "index_fill_", "masked_fill_", "_index_put_impl_"};
  return op.hasTag(at::Tag::pointwise) || std::ranges::count(kOthers, name_of(op)) > 0;
}

bool is_mask(const at::Tensor& index) {
  return index.scalar_type() == at::kBool || index.scalar_type() == at::kByte;
}

// Only a non-blocking copy from or to pinned memory lets the CPU run ahead.
bool copy_waits(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (to.numel() == 0 || (to.is_cuda() && from.is_cuda())) return false;
  return !non_blocking || !is_pinned((to.is_cpu() ? to : from).storage().data());
}

}  // namespace

c10::Device device_of_call(const c10::OperatorHandle& op, const Stack& arguments) {
  if (name_of(op) == "copy_") {
    const at::Tensor& to = arguments[0].toTensor();
    return to.is_cuda() ? to.device() : arguments[1].toTensor().device();
  }
  std::optional<c10::Device> found;
  const auto meet = [&](c10::Device device) {
    TORCH_CHECK(found.value_or(device) == device, "simulated GPU: ", op.operator_name(),
                " has operands on two devices, ", found.value_or(device), " and ", device);
    found = device;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].isDevice()) {
      const c10::Device device = arguments[i].toDevice();
      meet(device.is_cuda() && !device.has_index() ? current_device() : device);
    }
    if (arguments[i].isStorage()) meet(arguments[i].toStorage().device());
    for (const at::Tensor& tensor : tensors_in(arguments[i])) {
      const bool is_number = tensor.is_cpu() && tensor.dim() == 0 &&
                             !is_written(op.schema().arguments()[i]) && takes_cpu_scalars(op);
      if (!is_number) meet(tensor.device());
    }
  }
  const c10::Device device = found.value_or(current_device());
  TORCH_CHECK(device.index() < device_count(), "simulated GPU: there is no device ", device);
  return device;
}

bool waits_for_device(const c10::OperatorHandle& op, const Stack& arguments) {
  const std::string_view name = name_of(op);
  if (name == "copy_") {
    return copy_waits(arguments[0].toTensor(), arguments[1].toTensor(), arguments[2].toBool());
  }
  // The CPU must learn how many elements a mask selects.
  if (name == "index" || name == "_index_put_impl_") {
    return std::ranges::any_of(tensors_in(arguments[1]), is_mask);
  }
  if (name == "repeat_interleave") return arguments[1].isNone();  // No `output_size` was given.
  return op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
}

}  // namespace simulated_gpu
