#include <algorithm>
#include <chrono>

#include "host/support/machine.hpp"

#ifdef __x86_64__
#include <immintrin.h>

namespace trainhost {
namespace {

// Enough independent sums to hide the latency of two units, and few enough to stay in registers.
constexpr int kSums = 12;
constexpr int kRounds = 40'000;

// The empty assembly keeps the compiler from merging or dropping the sums.
// NOLINTBEGIN(portability-simd-intrinsics,*-avoid-c-arrays): the instructions are what is measured.
[[gnu::target("avx512f")]] int multiply_and_add_16_lanes() {
  __m512 sums[kSums]{};
  const __m512 half = _mm512_set1_ps(0.5F);
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll kSums
    for (__m512& sum : sums) {
      sum = _mm512_fmadd_ps(sum, half, half);
      asm volatile("" : "+v"(sum));
    }
  }
  return 16;
}

[[gnu::target("avx2,fma")]] int multiply_and_add_8_lanes() {
  __m256 sums[kSums]{};
  const __m256 half = _mm256_set1_ps(0.5F);
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll kSums
    for (__m256& sum : sums) {
      sum = _mm256_fmadd_ps(sum, half, half);
      asm volatile("" : "+x"(sum));
    }
  }
  return 8;
}
// NOLINTEND(portability-simd-intrinsics,*-avoid-c-arrays)

}  // namespace

std::optional<double> peak_flops_of_core() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return std::nullopt;
  const auto work =
      __builtin_cpu_supports("avx512f") ? multiply_and_add_16_lanes : multiply_and_add_8_lanes;
  double best = 0;
  for (int trial = 0; trial < 30; ++trial) {
    const auto begun = std::chrono::steady_clock::now();
    const int searches = work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begun;
    best = std::max(best, 2.0 * searches * kSums * kRounds / taken.count());
  }
  return best;
}

}  // namespace trainhost
#else
std::optional<double> trainhost::peak_flops_of_core() { return std::nullopt; }
#endif
