// The parts of th_tensors that have a file of their own. They throw.
#pragma once

#include <trainhost/native.hpp>

namespace trainhost {

void use_own_allocator();

at::Device run_device();
at::ScalarType scalar_type(th_dtype dtype);

void call_operator(const char* name, std::span<const th_argument> arguments,
                   std::span<th_tensor*> results);

at::Tensor attach_gradient(th_tensor* value, std::span<th_tensor* const> inputs,
                           const th_gradient& gradient);

}  // namespace trainhost
