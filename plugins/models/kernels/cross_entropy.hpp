#pragma once

#include "models/kernels/matrix.hpp"

namespace models::kernels {

// Writes each row's loss, and overwrites its logits. If there are `weights`, the logits become the
// gradient of the sum of weights[i] * losses[i].
void cross_entropy(Matrix logits, const int64_t* labels, float smoothing, const float* weights,
                   float* losses);

}  // namespace models::kernels
