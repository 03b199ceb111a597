#include "models/kernels/targets.hpp"

#include <hwy/targets.h>

#include <cstdlib>
#include <string_view>

namespace models::kernels {

void obey_simd_limit() {
  const char* limit = std::getenv("ATEN_CPU_CAPABILITY");
  if (limit == nullptr) return;
  // A better target has a lower bit.
  if (std::string_view(limit) == "avx2") hwy::DisableTargets(HWY_AVX2 - 1);
  if (std::string_view(limit) == "default") hwy::DisableTargets(HWY_SSE2 - 1);
}

}  // namespace models::kernels
