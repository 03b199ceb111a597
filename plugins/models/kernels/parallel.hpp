// LibTorch's threads, without its headers. No kernel lets the division of work change the order of
// a sum, so results do not depend on the number of threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace models::kernels {

int64_t thread_count();

// Gives each thread one range of [0, count), of at least `grain` items.
void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t begin, int64_t end)>& body);

// For items of uneven cost: each thread takes the next one when it is free.
void parallel_items(int64_t count, const std::function<void(int64_t item)>& body);

// For a few passes over each of `rows` rows of `width` floats.
template <class Body>
void parallel_rows(int64_t rows, int64_t width, const Body& body) {
  constexpr int64_t kFloatsWorthAThread = 16384;
  parallel_ranges(rows, kFloatsWorthAThread / std::max<int64_t>(width, 1),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row) body(row);
                  });
}

}  // namespace models::kernels
