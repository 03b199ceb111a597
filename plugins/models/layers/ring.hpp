// Context parallelism: a pass over only this rank's tokens of the causal pack. Its queries stay,
// and each rank's keys and values visit them on their way round the ring.
#pragma once

#include "models/layers/pass.hpp"

namespace models {

class RingPass : public PackedPass {
 public:
  RingPass(const Architecture& form, const Backend& backend, const th_batch& batch, Ranks ranks);

  Columns columns() const override;
  at::Tensor attend(const Attention& sublayer, const at::Tensor& projected,
                    const at::Tensor& source) override;
  Dropout dropout(double rate, uint64_t site) const override;

 private:
  Ranks ranks_;
  // This rank's tokens, as indices into the pack.
  std::vector<int64_t> own_;
};

}  // namespace models
