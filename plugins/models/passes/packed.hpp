// The forward pass of training, evaluation and prefill: the whole sequences of one of a batch's
// packs.
#pragma once

#include <trainhost/batch.h>

#include "models/components/forward_pass.hpp"
#include "models/operations/tensor_parallel.hpp"

namespace models {

inline constexpr const char* kSpansColumn = "spans";

inline int32_t token_count(const th_pack& pack) { return pack.offsets[pack.sequence_count]; }

inline TokenRange sequence_of(const th_pack& pack, size_t index) {
  return {pack.offsets[index], pack.offsets[index + 1] - pack.offsets[index]};
}

// The integers of a column, or none if the pack lacks it.
inline std::span<const int32_t> integers_of(const th_pack& pack, const char* name) {
  const th_packed_column* column = th_packed_column_named(&pack, name);
  if (column == nullptr) return {};
  return {static_cast<const int32_t*>(column->data), static_cast<size_t>(token_count(pack))};
}

// The indices of each sequence's tokens, but for so many that it starts with.
std::vector<int32_t> tokens_after(const th_pack& pack, std::span<const int32_t> prefixes);

class PackedPass : public ForwardPass {
 public:
  PackedPass(const Backend& backend, const th_batch& batch, const th_pack& pack)
      : PackedPass(backend, batch, pack, token_count(pack)) {}

  const Operations& operations() const override { return *operations_; }
  TokenInputs inputs() const override;
  bool has_source() const override {
    return pack_ == batch_->causal && batch_->bidirectional != nullptr;
  }
  bool feeds_head() const override { return pack_ == th_output_pack(batch_); }
  at::Tensor self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                            const at::Tensor& position_bias) override;
  at::Tensor cross_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& queries,
                             const ProjectSource& project) override;
  std::optional<uint64_t> step_key() const override;
  Dropout dropout(double rate, uint64_t id) const override;
  Dropout source_dropout(double rate, uint64_t id) const override;

 protected:
  // For a pass that computes only `tokens` of the pack's tokens.
  PackedPass(const Backend& backend, const th_batch& batch, const th_pack& pack, int64_t tokens)
      : backend_(&backend), operations_(backend.for_tokens(tokens)), batch_(&batch), pack_(&pack) {}

  const th_batch& batch() const { return *batch_; }
  std::shared_ptr<const PackedAttentionMask> self_attention_mask() const;

 private:
  const Backend* backend_;
  std::shared_ptr<const Operations> operations_;
  const th_batch* batch_;
  const th_pack* pack_;
};

// A pass that needs the rotated keys for nothing but its own attention.
class UncachedPass final : public PackedPass {
 public:
  using PackedPass::PackedPass;

  at::Tensor rotary_self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                                   const Rotation& rotation,
                                   const at::Tensor& position_bias) override;
};

}  // namespace models
