#include "models/kernels/parallel.hpp"

#include <ATen/Parallel.h>

#include <atomic>
#include <vector>

namespace models::kernels {

// Each run has its own cache line, to avoid false sharing.
struct alignas(64) WorkQueue::Run {
  struct alignas(8) Bounds {
    int32_t begin, end;
  };
  std::atomic<Bounds> left;

  std::optional<int64_t> take(bool from_front) {
    Bounds seen = left.load(std::memory_order_relaxed);
    while (seen.begin < seen.end) {
      const Bounds rest =
          from_front ? Bounds{seen.begin + 1, seen.end} : Bounds{seen.begin, seen.end - 1};
      if (left.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) {
        return from_front ? seen.begin : rest.end;
      }
    }
    return std::nullopt;
  }
};

int64_t thread_count() { return at::get_num_threads(); }

std::optional<int64_t> WorkQueue::take() {
  for (size_t step = 0; step < runs_.size(); ++step) {
    if (const auto item = runs_[(own_ + step) % runs_.size()].take(step == 0)) return item;
  }
  return std::nullopt;
}

void run_workers(int64_t count, int64_t threads, const std::function<void(WorkQueue&)>& work) {
  threads = std::max<int64_t>(std::min({threads, count, thread_count()}), 1);
  const auto start_of = [&](int64_t run) { return static_cast<int32_t>(count * run / threads); };
  std::vector<WorkQueue::Run> runs(threads);
  for (int64_t run = 0; run < threads; ++run) {
    runs[run].left.store({start_of(run), start_of(run + 1)}, std::memory_order_relaxed);
  }
  at::parallel_for(0, threads, 1, [&](int64_t own, int64_t /*end*/) {
    WorkQueue queue(runs, own);
    work(queue);
  });
}

}  // namespace models::kernels
