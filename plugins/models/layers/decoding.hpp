// Incremental decoding. The keys and values of all rows go into one growing table for each
// sublayer, and a row is a list of indices into it, so reordering beams moves no key.
#pragma once

#include <trainhost/model.hpp>

#include "models/layers/stack.hpp"

namespace models {

class Decoding : public th::DecoderCache, private Pass {
 public:
  Decoding(const Architecture& form, const Stack& decoder);

  // Gives the logits that follow each prompt. `encoder` may be null if there are no sources.
  th::Tensor read(const th_batch& prompts, const Stack* encoder);
  th::Tensor advance(std::span<const int32_t> parents, th::TokenSpan tokens) override;

 private:
  const Operations& operations() const override { return fused_ ? *fused_ : plain_operations(); }
  Columns columns() const override { return columns_; }
  bool has_source() const override { return !source_rows_.empty(); }
  at::Tensor attend(const Attention& sublayer, const at::Tensor& projected) override;

  at::Tensor indices(std::span<const int32_t> values) const;
  th::Tensor logits(const at::Tensor& hidden) const;

  const Architecture* form_;
  const Stack* decoder_;
  std::unique_ptr<Operations> fused_;
  KeysValues tables_;
  // The rows in use in each table of self-attention, before the tokens in hand.
  int32_t stored_ = 0;

  // For each row.
  CacheRows own_rows_, source_rows_;
  std::vector<int32_t> positions_, languages_;

  bool has_spans_ = false;
  Columns columns_;
};

}  // namespace models
