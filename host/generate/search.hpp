#pragma once

#include "host/generate/strategy.hpp"

namespace trainhost {

// A request while it is decoded.
struct Search {
  // Refuses settings that contradict each other.
  Search(GenerationRequest given, const th_model_info& model);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  // The most rows that it can have.
  int64_t width() const;
  // The most tokens that it has in the KV cache once each row has generated so many.
  int64_t cached_tokens(int64_t generated) const;

  GenerationRequest request;
  // The most tokens in a hypothesis, the end token included.
  int32_t limit;
  std::unique_ptr<Strategy> strategy;
  int32_t steps = 0;
  // Its rows in the batch, and their successors.
  int64_t rows = 1;
  Extensions next;
};

// Has each search choose its next rows. The logits are those of all their rows, in order.
void extend_searches(std::span<Search* const> searches, const th::Tensor& logits);

}  // namespace trainhost
