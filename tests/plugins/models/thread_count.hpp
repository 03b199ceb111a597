#pragma once

#include <ATen/Parallel.h>

// LibTorch's logging has a macro of this name too.
#undef CHECK
#include <catch2/catch_test_macros.hpp>

namespace models {

// Sets the number of threads while it lives.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) { at::set_num_threads(threads); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { at::set_num_threads(usual_); }

 private:
  int usual_ = at::get_num_threads();
};

}  // namespace models
