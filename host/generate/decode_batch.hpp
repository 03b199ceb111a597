#pragma once

#include "host/model/block_runner.hpp"

namespace trainhost {

// Sequences that are being extended a token at a time, and the logits that follow each. It uses the
// model's KV cache if there is one, and else runs the whole model again for each token.
class DecodeBatch {
 public:
  // The prompts become the rows. None grows beyond `capacity` tokens.
  DecodeBatch(const BlockRunner& block_runner, std::span<const Example> prompts, int32_t capacity);
  DecodeBatch(const DecodeBatch&) = delete;
  DecodeBatch& operator=(const DecodeBatch&) = delete;

  const th::Tensor& logits() const { return logits_; }
  // Row i becomes the old row parents[i] followed by tokens[i].
  void advance(const std::vector<int32_t>& parents, const th::Tokens& tokens);

 private:
  void run_decoder(int64_t rows);
  void run_whole_model();

  const BlockRunner& block_runner_;
  const Model& model_;
  std::optional<th_decoder> decoder_;
  std::optional<Batch> prompts_;
  std::shared_ptr<void> cache_;
  std::vector<Example> rows_;
  th::Tensor logits_;
};

}  // namespace trainhost
