// Incremental decoding with a KV cache. Each sublayer has one growing table with the keys and
// values of all rows. A row is a list of slots in that table, so reordering beams copies no keys.
#pragma once

#include <trainhost/model.hpp>

#include "models/components/stack.hpp"
#include "models/passes/packed.hpp"

namespace models {

class DecodePass : public th::DecoderCache, private ForwardPass {
 public:
  // `encoder` may be null if the prompts have no sources. If `for_decoding` is not null, the
  // decoder uses it in place of the backend's operations.
  DecodePass(const Stack* encoder, const Stack& decoder, const th_batch& prompts,
             const Backend& backend, std::unique_ptr<Operations> for_decoding);

  void advance(std::span<const int32_t> parents, th::TokenSpan tokens) override;
  std::vector<th::Tensor> forward(int32_t block, std::vector<th::Tensor> inputs) override;
  th::Tensor logits(const th::Tensor& hidden) override;

 private:
  const Operations& operations() const override { return *operations_; }
  TokenInputs inputs() const override { return new_tokens_; }
  bool has_source() const override { return prompts_->bidirectional != nullptr; }
  bool feeds_head() const override { return true; }
  at::Tensor self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                            const at::Tensor& position_bias) override;
  at::Tensor cross_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& queries,
                             const ProjectSource& project) override;

  std::vector<th::Tensor> prefill(int32_t block, std::vector<th::Tensor> inputs);
  at::Tensor indices(std::span<const int32_t> values) const;

  const Stack* encoder_;
  const Stack* decoder_;
  const th_batch* prompts_;
  std::unique_ptr<Operations> for_decoding_;
  Backend encoder_backend_, decoder_backend_;
  std::shared_ptr<const Operations> operations_;
  KvCache cache_;
  // The slots in use in each self-attention table, including those of the new tokens.
  int32_t used_slots_;

  // These have one element for each row.
  CacheSlots own_slots_, source_slots_;
  std::vector<int32_t> positions_, languages_;

  // The tokens of the last `advance`. They are undefined during the prefill.
  TokenInputs new_tokens_;
};

}  // namespace models
