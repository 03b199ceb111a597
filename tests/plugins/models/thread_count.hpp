#pragma once

#include <ATen/Parallel.h>

#include "catch.hpp"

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
