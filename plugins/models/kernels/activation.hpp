#pragma once

#include "models/kernels/matrix.hpp"

namespace models {

// GeGLU has the tanh approximation of GELU, as in Gemma and Flan-T5.
enum class Activation { kGelu, kGeluTanh, kRelu, kSquaredRelu, kSilu, kSwiglu, kGeglu };

// A gated activation's input is twice as wide as its output: the gates, then the values.
constexpr bool is_gated(Activation activation) {
  return activation == Activation::kSwiglu || activation == Activation::kGeglu;
}

namespace kernels {

void activate(ConstMatrix input, Activation activation, Matrix output);

void activate_backward(ConstMatrix input, Activation activation, ConstMatrix output_gradient,
                       Matrix input_gradient);

}  // namespace kernels
}  // namespace models
