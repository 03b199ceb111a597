// A pass that computes a prefix once for all the neighbouring sequences that start with it, such as
// the samples of one prompt. Only attention and the head see every sequence whole, and autograd
// sums their gradients for the shared tokens.
#pragma once

#include <trainhost/native.hpp>

#include "models/operations/tensors.hpp"
#include "models/passes/packed.hpp"

namespace models {

class SharedPrefixPass : public PackedPass {
 public:
  // The batch's causal pack has `shared_prefixes`. The model must have no dropout.
  SharedPrefixPass(const Backend& backend, const th_batch& batch)
      : SharedPrefixPass(backend, batch,
                         tokens_after(*batch.causal, {batch.causal->shared_prefixes,
                                                      batch.causal->sequence_count})) {}

  TokenInputs inputs() const override { return PackedPass::inputs().select(computed_); }

  at::Tensor for_head(const at::Tensor& hidden) const override {
    return hidden.index_select(0, origins_);
  }

  at::Tensor self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                            const at::Tensor& position_bias) override {
    return PackedPass::self_attention(spec, id, qkv.index_select(0, origins_), position_bias)
        .index_select(0, computed_);
  }

 private:
  SharedPrefixPass(const Backend& backend, const th_batch& batch,
                   const std::vector<int32_t>& computed)
      : PackedPass(backend, batch, *batch.causal, std::ssize(computed)) {
    const th_pack& pack = *batch.causal;
    std::vector<int32_t> origins(token_count(pack));
    for (int32_t row = 0; const int32_t token : computed) origins[token] = row++;
    for (size_t i = 1; i < pack.sequence_count; ++i) {
      std::copy_n(&origins[pack.offsets[i - 1]], pack.shared_prefixes[i],
                  &origins[pack.offsets[i]]);
    }
    const at::Device device = th::unwrap(pack.offsets_tensor).device();
    computed_ = upload(computed, device);
    origins_ = upload(origins, device);
  }

  // The tokens that it computes, and for every token of the pack the one of those that it equals.
  at::Tensor computed_, origins_;
};

}  // namespace models
