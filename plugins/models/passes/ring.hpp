// Context parallelism with ring attention: a pass over only this rank's tokens of the causal pack.
// The queries stay on their rank, while the keys and values are sent around the ring.
#pragma once

#include "models/passes/packed.hpp"

namespace models {

class RingPass : public PackedPass {
 public:
  RingPass(const Backend& backend, const th_batch& batch, ProcessGroup group);

  TokenInputs inputs() const override;
  at::Tensor self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                            const at::Tensor& position_bias) override;
  Dropout dropout(double rate, uint64_t id) const override;

 private:
  ProcessGroup group_;
  // This rank's tokens, as indices into the pack.
  std::vector<int64_t> own_;
};

}  // namespace models
