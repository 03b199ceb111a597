#pragma once

namespace models::kernels {

// The kernels use the widest SIMD that the processor has. ATEN_CPU_CAPABILITY, which holds LibTorch
// to "avx2" or to "default", does the same for them from this call on.
void obey_simd_limit();

}  // namespace models::kernels
