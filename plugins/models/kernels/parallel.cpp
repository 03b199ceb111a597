#include "models/kernels/parallel.hpp"

#include <ATen/Parallel.h>

#include <atomic>

namespace models::kernels {

int64_t thread_count() { return at::get_num_threads(); }

void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t, int64_t)>& body) {
  at::parallel_for(0, count, grain, body);
}

void parallel_items(int64_t count, const std::function<void(int64_t)>& body) {
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, count, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (int64_t item = next++; item < count; item = next++) body(item);
  });
}

}  // namespace models::kernels
