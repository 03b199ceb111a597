#include "models/layers/decoding.hpp"

#include <ATen/core/grad_mode.h>

#include <numeric>
#include <trainhost/native.hpp>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

std::vector<int32_t> indices_in(TokenRange range) {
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

Decoding::Decoding(const Architecture& form, const Stack* encoder, const Stack& decoder,
                   const th_batch& prompts, const Backend& backend,
                   std::unique_ptr<Operations> lasting)
    : form_(&form),
      encoder_(encoder),
      decoder_(&decoder),
      prompts_(&prompts),
      lasting_(std::move(lasting)),
      encoding_(backend),
      decoding_{lasting_ ? lasting_.get() : backend.undivided, backend.division},
      operations_(decoding_.for_tokens(token_count(*prompts.causal))),
      stored_(token_count(*prompts.causal)) {
  const th_pack& pack = *prompts.causal;
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    own_rows_.push_back(indices_in(sequence_of(pack, i)));
    positions_.push_back(integers_of(pack, TH_POSITIONS)[own_rows_[i].back()]);
    languages_.push_back(integers_of(pack, TH_LANGUAGES)[own_rows_[i].back()]);
    if (prompts.bidirectional != nullptr) {
      source_rows_.push_back(indices_in(sequence_of(*prompts.bidirectional, prompts.sources[i])));
    }
  }
}

void Decoding::advance(std::span<const int32_t> parents, th::TokenSpan tokens) {
  reorder(own_rows_, parents);
  if (has_source()) reorder(source_rows_, parents);
  reorder(positions_, parents);
  reorder(languages_, parents);
  for (size_t row = 0; row < parents.size(); ++row) {
    own_rows_[row].push_back(stored_++);
    ++positions_[row];
  }
  operations_ = decoding_.for_tokens(std::ssize(tokens));
  columns_ = {indices(tokens), indices(positions_), indices(languages_), {}};
  if (!integers_of(*prompts_->causal, kSpansColumn).empty()) {
    columns_.spans = columns_.tokens.new_zeros({std::ssize(tokens)});
  }
}

std::vector<th::Tensor> Decoding::forward(int32_t block, std::vector<th::Tensor> inputs) {
  const at::NoGradGuard no_gradients;
  if (!columns_.tokens.defined()) return read_prompts(block, std::move(inputs));
  return decoder_->has(block) ? decoder_->forward(block, *this, std::move(inputs)) : inputs;
}

th::Tensor Decoding::logits(const th::Tensor& hidden) {
  const at::NoGradGuard no_gradients;
  const at::Tensor input = decoder_->head_input(operations(), th::unwrap(hidden).contiguous());
  return th::wrap(operations().logits(input, decoder_->head()));
}

std::vector<th::Tensor> Decoding::read_prompts(int32_t block, std::vector<th::Tensor> inputs) {
  if (!decoder_->has(block)) {
    if (!has_source()) return inputs;
    PackedPass pass(*form_, encoding_, *prompts_, *prompts_->bidirectional);
    return encoder_->forward(block, pass, std::move(inputs));
  }
  PackedPass pass(*form_, decoding_, *prompts_, *prompts_->causal, &tables_);
  std::vector<th::Tensor> outputs = decoder_->forward(block, pass, std::move(inputs));
  if (block != decoder_->last_block()) return outputs;
  std::vector<int32_t> ends;
  for (const std::vector<int32_t>& rows : own_rows_) ends.push_back(rows.back());
  return {th::wrap(th::unwrap(outputs[0]).index_select(0, indices(ends)))};
}

at::Tensor Decoding::attend(const Attention& sublayer, const at::Tensor& projected,
                            const at::Tensor& /*source*/) {
  at::Tensor& table = tables_.at(&sublayer);
  if (sublayer.is_cross()) {
    return operations().attend_cached(projected, table, form_->own_heads, source_rows_);
  }
  const int64_t earlier = stored_ - projected.size(0);
  if (stored_ > table.size(0)) {
    at::Tensor larger = table.new_empty({int64_t{2} * stored_, table.size(1)});
    larger.narrow(0, 0, earlier).copy_(table.narrow(0, 0, earlier));
    table = std::move(larger);
  }
  table.slice(0, earlier, stored_).copy_(projected.slice(1, form_->own_heads.width()));
  return operations().attend_cached(projected, table, form_->own_heads, own_rows_);
}

at::Tensor Decoding::indices(std::span<const int32_t> values) const {
  return upload(values, decoder_->head().weight.device());
}

}  // namespace models
