// The shim shows the mistakes that a GPU would show only now and then.
#include "tests/gpu_kernels/thread_block.hpp"

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>

namespace {

using Catch::Matchers::ContainsSubstring;
using shim::blockIdx, shim::threadIdx;

// In each of two blocks, the first thread sums what all 64 have written.
std::array<int, 2> sums_of_blocks(bool has_barrier) {
  std::array<std::array<int, 64>, 2> shared{};
  std::array<int, 2> sums{};
  shim::run_grid(2, 64, [&] {
    std::array<int, 64>& own = shared[blockIdx.x];
    own[threadIdx.x] = 1;
    if (has_barrier) shim::sync_block();
    if (threadIdx.x == 0) sums[blockIdx.x] = std::reduce(own.begin(), own.end());
  });
  return sums;
}

}  // namespace

TEST_CASE("a missing barrier changes the result, in both orders of the warps") {
  CHECK(sums_of_blocks(true) == std::array{64, 64});
  CHECK(sums_of_blocks(false) == std::array{1, 33});
}

TEST_CASE("a reduction gives each thread the result of its own warp") {
  std::array<float, 64> sums{};
  shim::run_grid(1, {32, 2}, [&] {
    const unsigned thread = threadIdx.y * 32 + threadIdx.x;
    sums[thread] =
        shim::reduce_warp(static_cast<float>(thread), [](float a, float b) { return a + b; });
  });
  CHECK(sums[0] == 496);
  CHECK(sums[31] == 496);
  CHECK(sums[32] == 496 + 32 * 32);
}

#ifndef __SANITIZE_ADDRESS__  // It cannot follow an exception that unwinds a fiber.
TEST_CASE("a barrier that some threads skip is an error") {
  const auto kernel = [] {
    if (threadIdx.x < 40) shim::sync_block();
  };
  CHECK_THROWS_WITH(shim::run_grid(1, 64, kernel), ContainsSubstring("only some threads"));
}
#endif
