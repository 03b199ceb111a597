// The ids of the short words that were seen last. Each thread has one table of a fixed size, which
// all tokenizers share, so there is no lock and no allocation.
#pragma once

#include <array>
#include <atomic>
#include <trainhost/record.hpp>

namespace huggingface {

class WordCache {
 public:
  // Appends the ids of `word`, by calling `encode` if they are not known.
  template <class Encode>
  void append(std::string_view word, th::Tokens& ids, Encode encode) const {
    thread_local std::vector<Slot> slots(kSlots);
    if (word.size() > kMaxBytes) return encode();
    Slot& slot = slots[(std::hash<std::string_view>()(word) + owner_) % kSlots];
    if (slot.owner == owner_ && word == std::string_view(slot.word.data(), slot.bytes)) {
      for (size_t i = 0; i < slot.count; ++i) ids.push_back(slot.ids[i]);
      return;
    }
    const size_t before = ids.size();
    encode();
    const th::TokenSpan found = std::span(ids).subspan(before);
    if (found.size() > slot.ids.size()) return;
    slot = {owner_, static_cast<uint8_t>(word.size()), static_cast<uint8_t>(found.size())};
    std::ranges::copy(word, slot.word.begin());
    std::ranges::copy(found, slot.ids.begin());
  }

 private:
  static constexpr size_t kSlots = size_t{1} << 16;
  static constexpr size_t kMaxBytes = 26;

  // One cache line.
  struct alignas(64) Slot {
    uint32_t owner = 0;
    uint8_t bytes = 0;
    uint8_t count = 0;
    std::array<char, kMaxBytes> word{};
    std::array<int32_t, 8> ids{};
  };

  static inline std::atomic<uint32_t> owners_ = 0;
  uint32_t owner_ = ++owners_;
};

}  // namespace huggingface
