#pragma once

namespace cooperative_groups {

struct thread_block {};
struct warp_tile {};

inline thread_block this_thread_block() { return {}; }

template <int kSize>
  requires(kSize == 32)
warp_tile tiled_partition(thread_block) {
  return {};
}

}  // namespace cooperative_groups
