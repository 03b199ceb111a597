#pragma once

namespace models::kernels {

// The kernels use the widest SIMD that the processor has. After this call, they also obey
// ATEN_CPU_CAPABILITY, which limits LibTorch to "avx2" or to "default".
void obey_simd_limit();

}  // namespace models::kernels
