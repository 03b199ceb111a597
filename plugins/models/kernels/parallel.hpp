// LibTorch's threads, without its headers. No kernel lets the division of work change the order of
// a sum, so results do not depend on the number of threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "models/kernels/matrix.hpp"

namespace models::kernels {

int64_t thread_count();

// One thread's end of a work-stealing queue. The thread takes items from the front of its own run,
// whose data the previous kernel tends to have left in its cache. Then it steals from the back of
// the other runs, because shared cores and cores of different kinds run at different speeds.
class WorkQueue {
 public:
  struct Run;

  WorkQueue(std::span<Run> runs, size_t own) : runs_(runs), own_(own) {}

  std::optional<int64_t> take();

 private:
  std::span<Run> runs_;
  size_t own_;
};

// Cuts [0, count) into equal runs for up to `threads` threads, and calls `work` on each thread.
void run_workers(int64_t count, int64_t threads, const std::function<void(WorkQueue&)>& work);

template <class Body>
void parallel_items(int64_t count, const Body& body, int64_t threads = thread_count()) {
  run_workers(count, threads, [&](WorkQueue& queue) {
    while (const std::optional<int64_t> item = queue.take()) body(*item);
  });
}

// Calls `body` for each row, in parallel. It is tuned for a few passes over each of `rows` rows of
// `width` floats.
template <class Body>
void parallel_rows(int64_t rows, int64_t width, const Body& body) {
  constexpr int64_t kFloatsWorthAThread = 8192;
  constexpr int64_t kFloatsInItem = 4096;
  const int64_t step = divide_up(kFloatsInItem, std::max<int64_t>(width, 1));
  const auto visit = [&](int64_t item) {
    const int64_t end = std::min(rows, (item + 1) * step);
    for (int64_t row = item * step; row < end; ++row) body(row);
  };
  parallel_items(divide_up(rows, step), visit, rows * width / kFloatsWorthAThread);
}

}  // namespace models::kernels
