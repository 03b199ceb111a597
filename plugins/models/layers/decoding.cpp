#include "models/layers/decoding.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/tensor.h>

#include <numeric>
#include <trainhost/native.hpp>

namespace models {
namespace {

std::vector<int32_t> rows_of(TokenRange range) {
  std::vector<int32_t> rows(range.count);
  std::iota(rows.begin(), rows.end(), static_cast<int32_t>(range.first));
  return rows;
}

template <class Item>
void reorder(std::vector<Item>& items, std::span<const int32_t> parents) {
  std::vector<Item> children;
  children.reserve(parents.size());
  for (const int32_t parent : parents) children.push_back(items.at(parent));
  items = std::move(children);
}

}  // namespace

Decoding::Decoding(const Architecture& form, const Stack& decoder)
    : form_(&form),
      decoder_(&decoder),
      fused_(can_fuse(decoder.head().weight) ? fused_decoding_operations() : nullptr) {}

th::Tensor Decoding::read(const th_batch& prompts, const Stack* encoder) {
  const at::NoGradGuard no_gradients;
  at::Tensor source;
  if (prompts.bidirectional != nullptr) {
    // The encoder runs once, so its matrices are not worth keeping packed.
    PackedPass pass(*form_, fused_ ? fused_operations() : plain_operations(), prompts,
                    *prompts.bidirectional);
    source = encoder->forward(pass);
  }
  const th_pack& pack = *prompts.causal;
  PackedPass pass(*form_, operations(), prompts, pack, source, &tables_);
  const at::Tensor hidden = decoder_->forward(pass);

  std::vector<int32_t> ends;
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    ends.push_back(pack.offsets[i + 1] - 1);
    positions_.push_back(integers_of(pack, TH_POSITIONS)[ends.back()]);
    languages_.push_back(integers_of(pack, TH_LANGUAGES)[ends.back()]);
    own_rows_.push_back(rows_of(sequence_of(pack, i)));
    if (source.defined()) {
      source_rows_.push_back(rows_of(sequence_of(*prompts.bidirectional, prompts.sources[i])));
    }
  }
  stored_ = pack.offsets[pack.sequence_count];
  has_spans_ = !integers_of(pack, kSpansColumn).empty();
  return logits(hidden.index_select(0, indices(ends)));
}

th::Tensor Decoding::advance(std::span<const int32_t> parents, th::TokenSpan tokens) {
  const at::NoGradGuard no_gradients;
  reorder(own_rows_, parents);
  if (has_source()) reorder(source_rows_, parents);
  reorder(positions_, parents);
  reorder(languages_, parents);
  const auto rows = static_cast<int32_t>(parents.size());
  for (int32_t row = 0; row < rows; ++row) {
    own_rows_[row].push_back(stored_ + row);
    ++positions_[row];
  }
  columns_ = {indices(tokens), indices(positions_), indices(languages_), {}};
  if (has_spans_) columns_.spans = columns_.tokens.new_zeros({rows});
  const at::Tensor hidden = decoder_->forward(*this);
  stored_ += rows;
  return logits(hidden);
}

at::Tensor Decoding::attend(const Attention& sublayer, const at::Tensor& projected) {
  at::Tensor& table = tables_.at(&sublayer);
  if (sublayer.is_cross()) {
    return operations().attend_cached(projected, table, form_->heads, source_rows_);
  }
  const int64_t needed = stored_ + projected.size(0);
  if (needed > table.size(0)) {
    at::Tensor larger = table.new_empty({2 * needed, table.size(1)});
    larger.narrow(0, 0, stored_).copy_(table.narrow(0, 0, stored_));
    table = std::move(larger);
  }
  table.slice(0, stored_, needed).copy_(projected.slice(1, form_->heads.width()));
  return operations().attend_cached(projected, table, form_->heads, own_rows_);
}

at::Tensor Decoding::indices(std::span<const int32_t> values) const {
  return at::tensor(std::vector<int64_t>(values.begin(), values.end()),
                    decoder_->head().weight.options().dtype(at::kLong));
}

th::Tensor Decoding::logits(const at::Tensor& hidden) const {
  return th::wrap(operations().linear(hidden, decoder_->head()));
}

}  // namespace models
