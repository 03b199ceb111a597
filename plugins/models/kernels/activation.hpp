#pragma once

#include "models/kernels/matrix.hpp"

namespace models {

// SwiGLU's input is twice as wide as its output: the gates, then the values.
enum class Activation { kGelu, kGeluTanh, kRelu, kSilu, kSwiglu };

namespace kernels {

void activate(ConstMatrix input, Activation activation, Matrix output);

void activate_backward(ConstMatrix input, Activation activation, ConstMatrix output_gradient,
                       Matrix input_gradient);

}  // namespace kernels
}  // namespace models
