#pragma once

#include "host/model/chain.hpp"

namespace trainhost {

// Sequences that are being extended a token at a time, and the logits that follow each. It uses the
// model's key/value cache if there is one, and else runs the whole model again for each token.
class Rows {
 public:
  // The prompts become the rows. None grows beyond `capacity` tokens.
  Rows(const Chain& chain, std::span<const Example> prompts, int32_t capacity);
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  const th::Tensor& logits() const { return logits_; }
  // Row i becomes the old row parents[i] followed by tokens[i].
  void advance(const std::vector<int32_t>& parents, const th::Tokens& tokens);

 private:
  void run_decoder(int64_t rows);
  void run_whole_model();

  const Chain& chain_;
  const Model& model_;
  std::optional<th_decoder> decoder_;
  std::optional<Batch> prompts_;
  std::shared_ptr<void> cache_;
  std::vector<Example> rows_;
  th::Tensor logits_;
};

}  // namespace trainhost
