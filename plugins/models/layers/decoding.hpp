// Incremental decoding. The keys and values of all rows go into one growing table for each
// sublayer, and a row is a list of indices into it, so reordering beams moves no key.
#pragma once

#include <trainhost/model.hpp>

#include "models/layers/stack.hpp"

namespace models {

class Decoding : public th::DecoderCache, private Pass {
 public:
  // `encoder` may be null if there are no sources. `lasting`, if there is one, stands in for the
  // backend's operations wherever a matrix is used again for each token.
  Decoding(const Architecture& form, const Stack* encoder, const Stack& decoder,
           const th_batch& prompts, const Backend& backend, std::unique_ptr<Operations> lasting);

  void advance(std::span<const int32_t> parents, th::TokenSpan tokens) override;
  std::vector<th::Tensor> forward(int32_t block, std::vector<th::Tensor> inputs) override;
  th::Tensor logits(const th::Tensor& hidden) override;

 private:
  const Operations& operations() const override { return *operations_; }
  Columns columns() const override { return columns_; }
  bool has_source() const override { return prompts_->bidirectional != nullptr; }
  bool feeds_head() const override { return true; }
  at::Tensor attend(const Attention& sublayer, const at::Tensor& projected,
                    const at::Tensor& source) override;

  std::vector<th::Tensor> read_prompts(int32_t block, std::vector<th::Tensor> inputs);
  at::Tensor indices(std::span<const int32_t> values) const;

  const Architecture* form_;
  const Stack* encoder_;
  const Stack* decoder_;
  const th_batch* prompts_;
  std::unique_ptr<Operations> lasting_;
  Backend encoding_, decoding_;
  std::shared_ptr<const Operations> operations_;
  KeysValues tables_;
  // The rows in use in each table of self-attention, with the tokens in hand.
  int32_t stored_;

  // For each row.
  CacheRows own_rows_, source_rows_;
  std::vector<int32_t> positions_, languages_;

  // Of the tokens in hand; undefined while those are the prompts.
  Columns columns_;
};

}  // namespace models
