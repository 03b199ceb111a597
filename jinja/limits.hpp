// What keeps a hostile template from taking all time, memory or stack.
#pragma once

#include <fmt/format.h>

#include <jinja/template.hpp>

namespace jinja {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

inline constexpr size_t kMaxSourceBytes = size_t{1} << 20U;
// Of the syntax tree, of the interpreter's recursion, and of a value.
inline constexpr int kMaxDepth = 400;

// Work is counted in bytes that are allocated or read, so one count bounds both time and memory.
// Unlike a clock, it gives the same verdict on every machine.
inline thread_local size_t work_left = SIZE_MAX;
// What evaluating one node or making one value counts as.
inline constexpr size_t kStepCost = 64;

inline void spend(size_t count, size_t cost_of_each = 1) {
  if (count > work_left / cost_of_each) fail("it exceeds the limit on time and memory");
  work_left -= count * cost_of_each;
}

// Limits this thread's work for as long as it lives.
class WorkLimit {
 public:
  explicit WorkLimit(size_t work) { work_left = work; }
  WorkLimit(const WorkLimit&) = delete;
  WorkLimit& operator=(const WorkLimit&) = delete;
  ~WorkLimit() { work_left = SIZE_MAX; }
};

inline int checked_depth(int depth) {
  if (depth > kMaxDepth) fail("it nests deeper than the limit of {} levels", kMaxDepth);
  return depth;
}

// Counts one level of a recursion for as long as it lives.
class Level {
 public:
  explicit Level(int& depth, int levels = 1) : depth_(depth), levels_(levels) {
    depth_ = checked_depth(depth_ + levels_);
  }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level() { depth_ -= levels_; }

 private:
  int& depth_;
  int levels_;
};

}  // namespace jinja
