// A paged KV cache whose pages hold one token each. Every attention sublayer has a table with a row
// for each slot, and a sequence is a list of slots. So sequences share a prefix of any length, and
// beams fork, without a copy. The slots that no sequence lists are used again.
#pragma once

#include <unordered_map>

#include "models/operations/operations.hpp"

namespace models {

class KvCache {
 public:
  // The lowest free slot.
  int32_t allocate();
  // Frees every slot that none of these sequences has.
  void keep_only(const CacheSlots& sequences);

  // Stores the last `width` columns of `projected` in the table of the sublayer with this
  // Scope::id, and returns that table.
  const at::Tensor& store(const Operations& operations, uint64_t id, const at::Tensor& slots,
                          const at::Tensor& projected, int64_t width);
  const at::Tensor& table(uint64_t id) const { return tables_.at(id); }

 private:
  std::unordered_map<uint64_t, at::Tensor> tables_;
  int32_t slot_count_ = 0;
  // The highest first.
  std::vector<int32_t> free_;
};

}  // namespace models
