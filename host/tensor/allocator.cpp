// Large CPU tensors have an arena of their own, which is never given back, so a steady step takes
// no page faults. In malloc's heap, small objects settle in the holes that tensors leave and keep
// them from merging: gathering and dropping a model's blocks then took more memory than holding
// them all.
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>

#include <map>
#include <mutex>
#include <set>
#include <span>

#include "host/support/error.hpp"
#include "host/tensor/services.hpp"

namespace trainhost {
namespace {

constexpr size_t kLarge = size_t{16} << 10U;
constexpr size_t kCacheLine = 64;
// Address space: its pages cost nothing until they are used.
constexpr size_t kSegment = size_t{256} << 20U;

// Best fit, and neighbouring holes merge. Pages that were never used are the last resort, since
// only they add to the resident size.
class Arena {
 public:
  void* take(size_t bytes) {
    bytes = (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
    const std::scoped_lock lock(mutex_);
    if (by_size_.lower_bound({bytes, nullptr}) == by_size_.end()) grow(bytes);
    const auto [size, start] = *by_size_.lower_bound({bytes, nullptr});
    remove_hole(start);
    if (size > bytes) add_hole(start + bytes, size - bytes);
    taken_[start] = bytes;
    return start;
  }

  // Returns false for memory from elsewhere.
  bool give_back(void* memory) {
    const std::scoped_lock lock(mutex_);
    const auto taken = taken_.extract(static_cast<char*>(memory));
    if (!taken.empty()) add_hole(taken.key(), taken.mapped());
    return !taken.empty();
  }

 private:
  // Makes a hole of this size, by lengthening the last one if it borders on the unused pages.
  void grow(size_t bytes) {
    size_t missing = bytes;
    if (auto last = holes_.lower_bound(unused_.data()); last != holes_.begin()) {
      if (--last; last->first + last->second == unused_.data()) missing -= last->second;
    }
    if (unused_.size() < missing) {
      unused_ = map_segment(bytes);
      missing = bytes;
    }
    add_hole(unused_.data(), missing);
    unused_ = unused_.subspan(missing);
  }

  static std::span<char> map_segment(size_t at_least) {
    const size_t size = std::max(at_least, kSegment);
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) fail("out of memory for a tensor of {} bytes", at_least);
    madvise(start, size, MADV_HUGEPAGE);  // Only advice, so a refusal does no harm.
    return {static_cast<char*>(start), size};
  }

  void add_hole(char* start, size_t size) {
    if (holes_.contains(start + size)) size += remove_hole(start + size);
    if (auto before = holes_.lower_bound(start); before != holes_.begin()) {
      if (--before; before->first + before->second == start) {
        start = before->first;
        size += remove_hole(start);
      }
    }
    holes_[start] = size;
    by_size_.emplace(size, start);
  }

  size_t remove_hole(char* start) {
    const size_t size = holes_.extract(start).mapped();
    by_size_.erase({size, start});
    return size;
  }

  std::mutex mutex_;
  // The end of the newest segment.
  std::span<char> unused_;
  std::map<char*, size_t> taken_;
  std::map<char*, size_t> holes_;
  std::set<std::pair<size_t, char*>> by_size_;
};

// Never destroyed, since a plugin may hold a tensor until the process ends.
Arena& arena() {
  static auto& only = *new Arena;
  return only;
}

void release(void* memory) {
  if (!arena().give_back(memory)) c10::free_cpu(memory);
}

struct Allocator : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* memory = bytes < kLarge ? c10::alloc_cpu(bytes) : arena().take(bytes);
    return {memory, memory, bytes < kLarge ? c10::free_cpu : release, at::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

void use_own_allocator() {
  static auto& allocator = *new Allocator;
  c10::SetCPUAllocator(&allocator, 1);
}

}  // namespace trainhost
