#include "models/passes/kv_cache.hpp"

namespace models {

int32_t KvCache::allocate() {
  if (free_.empty()) return slot_count_++;
  const int32_t slot = free_.back();
  free_.pop_back();
  return slot;
}

// Attention reads each listed slot in every layer, so next to that one sweep costs nothing.
void KvCache::keep_only(const CacheSlots& sequences) {
  std::vector<uint8_t> is_used(slot_count_);
  for (const std::vector<int32_t>& slots : sequences) {
    for (const int32_t slot : slots) is_used[slot] = 1;
  }
  free_.clear();
  for (int32_t slot = slot_count_ - 1; slot >= 0; --slot) {
    if (is_used[slot] == 0) free_.push_back(slot);
  }
}

const at::Tensor& KvCache::store(const Operations& operations, uint64_t id, const at::Tensor& slots,
                                 const at::Tensor& projected, int64_t width) {
  at::Tensor& table = tables_[id];
  if (!table.defined() || table.size(0) < slot_count_) {
    constexpr int64_t kFewestSpareSlots = 256;
    at::Tensor larger = projected.new_empty(
        {slot_count_ + std::max<int64_t>(slot_count_ / 4, kFewestSpareSlots), width});
    if (table.defined()) larger.narrow(0, 0, table.size(0)).copy_(table);
    table = std::move(larger);
  }
  operations.local().store(projected, slots, table);
  return table;
}

}  // namespace models
