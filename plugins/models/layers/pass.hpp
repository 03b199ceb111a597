// A pass is some tokens on their way through a stack. It knows what the layers do not: which tokens
// see which, and whether this is training or decoding.
#pragma once

#include <trainhost/batch.h>

#include <optional>
#include <unordered_map>

#include "models/layers/linear.hpp"
#include "models/operations/divided.hpp"

namespace models {

inline constexpr const char* kSpansColumn = "spans";

inline int32_t token_count(const th_pack& pack) { return pack.offsets[pack.sequence_count]; }

// The parameters of one attention sublayer.
struct Attention {
  // To the queries, then in self-attention the keys and the values.
  Linear input;
  // In cross-attention only: from the source to the keys and the values.
  Linear source;
  Linear output;
  uint64_t site = 0;

  bool is_cross() const { return source.is_bound(); }
};

// Each sublayer's keys and values, one row for each token.
using KeysValues = std::unordered_map<const Attention*, at::Tensor>;

// One int64 element for each token. `spans` may be undefined.
struct Columns {
  at::Tensor tokens, positions, languages, spans;
};

class Pass {
 public:
  Pass() = default;
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  virtual ~Pass() = default;

  virtual const Operations& operations() const = 0;
  virtual Columns columns() const = 0;
  virtual bool has_source() const = 0;
  // If not, its hidden states are a decoder's source.
  virtual bool feeds_head() const = 0;
  // `projected` is the output of the sublayer's `input`, and `source` that of the encoder.
  virtual at::Tensor attend(const Attention& sublayer, const at::Tensor& projected,
                            const at::Tensor& source) = 0;

  // In training, the key of draws that hold for the whole step.
  virtual std::optional<uint64_t> step_key() const { return std::nullopt; }
  virtual Dropout dropout(double /*rate*/, uint64_t /*site*/) const { return {}; }
};

// The whole sequences of one of a batch's packs.
class PackedPass : public Pass {
 public:
  // Keys and values go to `keep`, if there is one.
  PackedPass(const Architecture& form, const Backend& backend, const th_batch& batch,
             const th_pack& pack, KeysValues* keep = nullptr)
      : PackedPass(form, backend, batch, pack, token_count(pack)) {
    keep_ = keep;
  }

  const Operations& operations() const override { return *operations_; }
  Columns columns() const override;
  bool has_source() const override {
    return pack_ == batch_->causal && batch_->bidirectional != nullptr;
  }
  bool feeds_head() const override { return pack_ == th_output_pack(batch_); }
  at::Tensor attend(const Attention& sublayer, const at::Tensor& projected,
                    const at::Tensor& source) override;
  std::optional<uint64_t> step_key() const override;
  Dropout dropout(double rate, uint64_t site) const override;

 protected:
  // For a pass over only so many of the pack's tokens.
  PackedPass(const Architecture& form, const Backend& backend, const th_batch& batch,
             const th_pack& pack, int64_t tokens)
      : form_(&form),
        backend_(&backend),
        operations_(backend.for_tokens(tokens)),
        batch_(&batch),
        pack_(&pack) {}

  const Architecture& form() const { return *form_; }
  const th_batch& batch() const { return *batch_; }

 private:
  const Architecture* form_;
  const Backend* backend_;
  std::shared_ptr<const Operations> operations_;
  const th_batch* batch_;
  const th_pack* pack_;
  KeysValues* keep_ = nullptr;
};

inline TokenRange sequence_of(const th_pack& pack, size_t index) {
  return {pack.offsets[index], pack.offsets[index + 1] - pack.offsets[index]};
}

// The integers of a column, or none if the pack lacks it.
inline std::span<const int32_t> integers_of(const th_pack& pack, const char* name) {
  const th_packed_column* column = th_packed_column_named(&pack, name);
  if (column == nullptr) return {};
  return {static_cast<const int32_t*>(column->data), static_cast<size_t>(token_count(pack))};
}

}  // namespace models
