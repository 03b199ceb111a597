// How the kernels use the cores and their SIMD.
#include <hwy/targets.h>

#include <atomic>
#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "models/kernels/parallel.hpp"
#include "models/kernels/targets.hpp"
#include "models/kernels/tiles.hpp"
#include "thread_count.hpp"

namespace models::kernels {

TEST_CASE("threads take each item exactly once") {
  const int64_t count = GENERATE(0, 1, 2, 7, 10'000);
  const int threads = GENERATE(1, 2, 5);
  const ThreadCount team(threads);
  std::vector<std::atomic<int>> visits(count);
  parallel_items(count, [&](int64_t item) { ++visits.at(item); });
  CHECK(std::count(visits.begin(), visits.end(), 1) == count);
}

TEST_CASE("other threads steal the items of a thread that is blocked") {
  const ThreadCount team(3);
  constexpr int kCount = 1000;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  std::atomic<int> done = 0;
  int done_meanwhile = 0;
  parallel_items(kCount, [&](int64_t item) {
    if (item == 0) {
      while (done < kCount - 1 && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::yield();
      }
      done_meanwhile = done;
    }
    ++done;
  });
  CHECK(done_meanwhile == kCount - 1);
}

TEST_CASE("LibTorch's limit on SIMD holds for the kernels") {
  if ((hwy::SupportedTargets() & HWY_AVX2) == 0) SKIP("the processor lacks AVX2");
  const auto tile_columns_under = [](const char* limit) {
    setenv("ATEN_CPU_CAPABILITY", limit, 1);
    obey_simd_limit();
    const int64_t columns = tile_columns();
    unsetenv("ATEN_CPU_CAPABILITY");
    hwy::DisableTargets(0);
    return columns;
  };
  CHECK(tile_columns_under("avx2") == 16);
  CHECK(tile_columns_under("default") == 8);
}

}  // namespace models::kernels
