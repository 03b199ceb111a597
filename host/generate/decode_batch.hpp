#pragma once

#include "host/model/block_runner.hpp"

namespace trainhost {

// Sequences that are being extended a token at a time. It uses the model's KV cache if there is
// one, and else runs the whole model again for each token.
class DecodeBatch {
 public:
  explicit DecodeBatch(const BlockRunner& block_runner);
  DecodeBatch(const DecodeBatch&) = delete;
  DecodeBatch& operator=(const DecodeBatch&) = delete;

  // Whether prompts can join while there are rows.
  bool can_grow() const { return !decoder_ || decoder_->admit != nullptr; }

  // Adds a row for each prompt, and returns the logits that follow those. None of them grows beyond
  // `capacity` tokens.
  th::Tensor admit(std::span<const Example> prompts, int32_t capacity);
  // Row i becomes the old row parents[i] followed by tokens[i]. Returns the logits of all rows.
  th::Tensor advance(const std::vector<int32_t>& parents, const th::Tokens& tokens);
  // Removes all rows.
  void clear();

 private:
  th::Tensor run_decoder(int64_t rows) const;
  th::Tensor run_whole_model(std::span<const Example> rows) const;

  const BlockRunner& block_runner_;
  const Model& model_;
  std::optional<th_decoder> decoder_;
  // Those that opened the cache.
  std::optional<Batch> first_prompts_;
  std::shared_ptr<void> cache_;
  // Only without a cache.
  std::vector<Example> rows_;
};

}  // namespace trainhost
