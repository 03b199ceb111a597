// Implements th_decoder: it keeps the rows that are being decoded, and runs the passes over them.
#pragma once

#include <trainhost/model.hpp>

#include "models/components/stack.hpp"
#include "models/passes/cached.hpp"

namespace models {

class Decoding : public th::DecoderCache {
 public:
  // `encoder` may be null if no prompt has a source. If `packed` is not null, it takes the place of
  // the backend's operations.
  Decoding(const Stack* encoder, const Stack& decoder, const Backend& backend,
           std::shared_ptr<const Operations> packed);

  const Stack& decoder() const { return *decoder_; }

  // Each prompt has one causal sequence, and at most one source.
  void admit(const th_batch& prompts);
  void advance(std::span<const int32_t> parents, th::TokenSpan tokens) override;
  std::vector<th::Tensor> forward(int32_t block, std::vector<th::Tensor> inputs) override;
  th::Tensor logits(const th::Tensor& hidden) override;

 private:
  // Everything that the embedding reads of a token, in the order of TokenInputs.
  using Token = std::array<int32_t, 5>;
  using Prompt = std::vector<Token>;

  struct Row {
    std::shared_ptr<const Prompt> prompt;
    int32_t position, language;
  };

  static Prompt prompt_in(const th_pack& pack, size_t sequence);
  // The slots of the longest prefix that a prompt has in common with that of any row. It leaves out
  // the last token, whose hidden state is needed.
  std::vector<int32_t> cached_prefix(const Prompt& prompt) const;

  const Stack* encoder_;
  const Stack* decoder_;
  std::shared_ptr<const Operations> packed_;
  Backend backend_;
  std::vector<Row> rows_;
  CachedRows cache_;
  bool has_spans_ = false;
  // What the next calls of `forward` run. Only a prefill with sources has an encoder's pass.
  std::unique_ptr<ForwardPass> encoder_pass_, decoder_pass_;
};

}  // namespace models
