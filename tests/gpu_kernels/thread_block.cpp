#include "tests/gpu_kernels/thread_block.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <span>
#include <stdexcept>
#include <vector>

namespace shim {
namespace {

using boost::context::fiber;

constexpr size_t kWarp = 32;

enum class Stop { kEnd, kBlockBarrier, kWarpReduction };

struct Thread {
  dim3 index;
  // The thread while it is stopped, and the scheduler while the thread runs.
  fiber other_side;
  Stop stop = Stop::kEnd;
  float value = 0;
  float (*operation)(float, float) = nullptr;
};

constinit thread_local Thread* running = nullptr;

void stop_at(Stop stop) {
  Thread& self = *running;
  self.stop = stop;
  self.other_side = std::move(self.other_side).resume();
}

void resume(Thread& thread) {
  if (!thread.other_side) return;
  running = &thread;
  threadIdx = thread.index;
  thread.stop = Stop::kEnd;
  thread.other_side = std::move(thread.other_side).resume();
}

// Whether the threads have stopped there. It is an error if only some have.
bool all_are_at(Stop stop, std::span<const Thread> threads) {
  const auto count = std::ranges::count(threads, stop, &Thread::stop);
  if (count != 0 && count != std::ssize(threads)) {
    throw std::logic_error("only some threads have reached a barrier or a reduction");
  }
  return count != 0;
}

// Until the block's next barrier, or the end.
void run_warp(std::span<Thread> warp) {
  for (;;) {
    std::ranges::for_each(warp, resume);
    if (!all_are_at(Stop::kWarpReduction, warp)) return;
    for (size_t half = kWarp / 2; half > 0; half /= 2) {
      for (size_t i = 0; i < half; ++i) {
        warp[i].value = warp[i].operation(warp[i].value, warp[i + half].value);
      }
    }
    for (Thread& thread : warp) thread.value = warp[0].value;
  }
}

void run_block(std::span<Thread> threads, const std::function<void()>& kernel) {
  constexpr size_t kStackBytes = 65536;
  thread_local const boost::context::pooled_fixedsize_stack stacks(kStackBytes);
  for (Thread& thread : threads) {
    thread.other_side = fiber(std::allocator_arg, boost::context::pooled_fixedsize_stack(stacks),
                              [&](fiber&& scheduler) {
                                thread.other_side = std::move(scheduler);
                                kernel();
                                return std::move(thread.other_side);
                              });
  }
  const size_t warps = threads.size() / kWarp;
  do {
    for (size_t turn = 0; turn < warps; ++turn) {
      const size_t warp = blockIdx.x % 2 == 0 ? turn : warps - 1 - turn;
      run_warp(threads.subspan(warp * kWarp, kWarp));
    }
  } while (all_are_at(Stop::kBlockBarrier, threads));
}

}  // namespace

void run_grid(dim3 grid, dim3 block, const std::function<void()>& kernel) {
  if (grid.y != 1 || block.x % kWarp != 0) throw std::logic_error("this grid is not simulated");
  gridDim = grid;
  blockDim = block;
  std::vector<Thread> threads(size_t{block.x} * block.y);
  for (unsigned i = 0; i < threads.size(); ++i) threads[i].index = {i % block.x, i / block.x};
  for (unsigned index = 0; index < grid.x; ++index) {
    blockIdx = {index, 0};
    run_block(threads, kernel);
  }
}

void sync_block() { stop_at(Stop::kBlockBarrier); }

float reduce_warp(float value, float (*operation)(float, float)) {
  running->value = value;
  running->operation = operation;
  stop_at(Stop::kWarpReduction);
  return running->value;
}

}  // namespace shim
