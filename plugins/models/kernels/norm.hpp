// LayerNorm and RMSNorm over each row. A bias, and the gradient of a gain or a bias, may be null.
#pragma once

#include "models/kernels/matrix.hpp"

namespace models {

struct Normalization {
  // LayerNorm subtracts the mean; RMSNorm does not.
  bool centred;
  double epsilon;
};

namespace kernels {

void normalize(ConstMatrix input, const Normalization& normalization, const float* gain,
               const float* bias, Matrix output);

// Sets the input's gradient, and adds to the gain's and the bias's gradients.
void normalize_backward(ConstMatrix input, const Normalization& normalization, const float* gain,
                        ConstMatrix output_gradient, Matrix input_gradient, float* gain_gradient,
                        float* bias_gradient);

}  // namespace kernels
}  // namespace models
