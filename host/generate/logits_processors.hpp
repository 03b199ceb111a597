// transformers' logits processors. They are worked out on the CPU as lists of the few scores that
// change, so that the scores themselves stay on their device.
#pragma once

#include "host/generate/request.hpp"

namespace trainhost {

bool has_logits_processors(const GenerationConfig& config);

class LogitEdits {
 public:
  LogitEdits(const GenerationConfig& config, int64_t vocab_size)
      : config_(config), vocab_size_(vocab_size) {}

  // Adds those of the next row, which has generated these tokens after this prompt.
  void add_row(const Example& prompt, th::TokenSpan generated);
  // Changes `scores` in place. They are contiguous, with a row for each call of `add_row`.
  void apply(const th::Tensor& scores) const;

 private:
  int64_t index_of(int32_t token) const { return row_ * vocab_size_ + token; }
  void add_bias(int32_t token, float value);
  void forbid(th::TokenSpan tokens);
  // Whether the biases from this one on leave no token possible. The text then ends.
  bool forbids_all(size_t first_bias) const;

  const GenerationConfig& config_;
  int64_t vocab_size_;
  int64_t row_ = 0;
  // Indices of elements, and of the rows in which only the `forced_` ones are possible.
  std::vector<int64_t> biased_, penalized_, forced_, forced_rows_;
  std::vector<float> biases_;
};

}  // namespace trainhost
