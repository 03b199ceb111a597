#include "tests/simulated_gpu/traffic.hpp"

#include <algorithm>
#include <initializer_list>

namespace simulated_gpu {
namespace {

bool is_among(const c10::OperatorHandle& op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name_of(op)) > 0;
}

int64_t bytes_in(const c10::IValue& value) {
  int64_t total = 0;
  for (const at::Tensor& tensor : tensors_in(value)) {
    int64_t bytes = tensor.element_size();
    for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
      if (tensor.stride(axis) != 0) bytes *= tensor.size(axis);  // It is broadcast otherwise.
    }
    total += bytes;
  }
  return total;
}

bool moves_nothing(const c10::OperatorHandle& op) {
  const auto is_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !is_written(result);
  };
  return name_of(op).starts_with("empty") || std::ranges::any_of(op.schema().returns(), is_view) ||
         is_among(op, {"resize_", "set_", "is_set_to", "_fused_sdp_choice"});
}

}  // namespace

int64_t traffic_of(const c10::OperatorHandle& op, const Stack& arguments, const Stack& results) {
  if (moves_nothing(op)) return 0;
  int64_t total = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& declared = op.schema().arguments()[i];
    int64_t bytes = bytes_in(arguments[i]);
    // These touch only as much of their first argument as they select.
    if (i == 0 && is_among(op, {"index_select", "index", "gather"})) bytes = bytes_in(results[0]);
    if (i == 0 && is_among(op, {"index_add_", "index_copy_", "scatter_add_"})) {
      bytes = bytes_in(arguments[3]);
    }
    const bool is_overwritten =
        declared.kwarg_only() || is_among(op, {"copy_", "fill_", "zero_", "index_copy_"});
    total += is_written(declared) && !is_overwritten ? 2 * bytes : bytes;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!is_written(op.schema().returns()[i])) total += bytes_in(results[i]);
  }
  return total;
}

}  // namespace simulated_gpu
