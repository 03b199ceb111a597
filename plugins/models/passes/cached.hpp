// The two passes of decoding: the prefill of new prompts, and a step of one token for each row.
#pragma once

#include "models/passes/kv_cache.hpp"
#include "models/passes/packed.hpp"

namespace models {

// The keys and values of the rows that are being decoded, and of their sources.
struct CachedRows {
  KvCache own, source;
  // One element for each row, but `source_slots` is empty if the rows have no sources.
  CacheSlots own_slots, source_slots;
};

class PrefillPass : public PackedPass {
 public:
  // The prompts are the last of the rows. The first cached[i] slots of prompt i are another row's.
  PrefillPass(const Backend& backend, const th_batch& prompts, std::span<const int32_t> cached,
              CachedRows& rows);

  TokenInputs inputs() const override { return inputs_; }
  // Each prompt's last token.
  at::Tensor for_head(const at::Tensor& hidden) const override {
    return hidden.index_select(0, last_tokens_);
  }
  at::Tensor self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                            const at::Tensor& position_bias) override;
  at::Tensor cross_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& queries,
                             const ProjectSource& project) override;

 private:
  CachedRows* rows_;
  TokenInputs inputs_;
  at::Tensor last_tokens_, new_slots_, source_slots_;
  // If any token is cached: the slots of all the prompts' tokens, and what the others see of them.
  at::Tensor all_slots_;
  std::shared_ptr<const PackedAttentionMask> mask_;
};

class DecodePass : public ForwardPass {
 public:
  // Each row's last slot is that of its new token.
  DecodePass(const Backend& backend, TokenInputs inputs, CachedRows& rows);

  const Operations& operations() const override { return *operations_; }
  TokenInputs inputs() const override { return inputs_; }
  bool has_source() const override { return !rows_->source_slots.empty(); }
  bool feeds_head() const override { return true; }
  at::Tensor self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                            const at::Tensor& position_bias) override;
  at::Tensor cross_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& queries,
                             const ProjectSource& project) override;

 private:
  std::shared_ptr<const Operations> operations_;
  TokenInputs inputs_;
  CachedRows* rows_;
  at::Tensor new_slots_;
  SeenSlots own_{rows_->own_slots};
  SeenSlots source_{rows_->source_slots};
};

}  // namespace models
