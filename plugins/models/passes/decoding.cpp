#include "models/passes/decoding.hpp"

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

DecodePass::DecodePass(const Stack* encoder, const Stack& decoder, const th_batch& prompts,
                       const Backend& backend, std::unique_ptr<Operations> for_decoding)
    : encoder_(encoder),
      decoder_(&decoder),
      prompts_(&prompts),
      for_decoding_(std::move(for_decoding)),
      encoder_backend_(backend),
      decoder_backend_{for_decoding_ ? for_decoding_.get() : backend.local, backend.parallel},
      operations_(decoder_backend_.for_tokens(token_count(*prompts.causal))),
      used_slots_(token_count(*prompts.causal)) {
  const th_pack& pack = *prompts.causal;
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    own_slots_.push_back(indices_in(sequence_of(pack, i)));
    positions_.push_back(integers_of(pack, TH_POSITIONS)[own_slots_[i].back()]);
    languages_.push_back(integers_of(pack, TH_LANGUAGES)[own_slots_[i].back()]);
    if (prompts.bidirectional != nullptr) {
      source_slots_.push_back(indices_in(sequence_of(*prompts.bidirectional, prompts.sources[i])));
    }
  }
}

void DecodePass::advance(std::span<const int32_t> parents, th::TokenSpan tokens) {
  reorder(own_slots_, parents);
  if (has_source()) reorder(source_slots_, parents);
  reorder(positions_, parents);
  reorder(languages_, parents);
  for (size_t row = 0; row < parents.size(); ++row) {
    own_slots_[row].push_back(used_slots_++);
    ++positions_[row];
  }
  operations_ = decoder_backend_.for_tokens(std::ssize(tokens));
  new_tokens_ = {indices(tokens), indices(positions_), indices(languages_), {}};
  if (!integers_of(*prompts_->causal, kSpansColumn).empty()) {
    new_tokens_.spans = new_tokens_.tokens.new_zeros({std::ssize(tokens)});
  }
}

std::vector<th::Tensor> DecodePass::forward(int32_t block, std::vector<th::Tensor> inputs) {
  const at::NoGradGuard no_gradients;
  if (!new_tokens_.tokens.defined()) return prefill(block, std::move(inputs));
  return decoder_->has_block(block) ? decoder_->forward(block, *this, std::move(inputs)) : inputs;
}

th::Tensor DecodePass::logits(const th::Tensor& hidden) {
  const at::NoGradGuard no_gradients;
  return th::wrap(decoder_->head().logits(operations(), th::unwrap(hidden).contiguous()));
}

std::vector<th::Tensor> DecodePass::prefill(int32_t block, std::vector<th::Tensor> inputs) {
  if (!decoder_->has_block(block)) {
    if (!has_source()) return inputs;
    PackedPass pass(encoder_backend_, *prompts_, *prompts_->bidirectional);
    return encoder_->forward(block, pass, std::move(inputs));
  }
  PackedPass pass(decoder_backend_, *prompts_, *prompts_->causal, &cache_);
  std::vector<th::Tensor> outputs = decoder_->forward(block, pass, std::move(inputs));
  if (block != decoder_->last_block()) return outputs;
  std::vector<int32_t> ends;
  for (const std::vector<int32_t>& rows : own_slots_) ends.push_back(rows.back());
  return {th::wrap(th::unwrap(outputs[0]).index_select(0, indices(ends)))};
}

at::Tensor DecodePass::self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                                      const at::Tensor& position_bias) {
  at::Tensor& table = cache_.at(id);
  const int64_t earlier = used_slots_ - qkv.size(0);
  if (used_slots_ > table.size(0)) {
    at::Tensor larger = table.new_empty({int64_t{2} * used_slots_, table.size(1)});
    larger.narrow(0, 0, earlier).copy_(table.narrow(0, 0, earlier));
    table = std::move(larger);
  }
  table.slice(0, earlier, used_slots_).copy_(qkv.slice(1, spec.heads.width()));
  return operations().attend_cached(qkv, table, spec.heads, {spec.scores, position_bias},
                                    own_slots_);
}

at::Tensor DecodePass::cross_attention(const AttentionSpec& spec, uint64_t id,
                                       const at::Tensor& queries,
                                       const ProjectSource& /*project*/) {
  return operations().attend_cached(queries, cache_.at(id), spec.heads, {spec.scores},
                                    source_slots_);
}

at::Tensor DecodePass::indices(std::span<const int32_t> values) const {
  return upload(values, decoder_->head().device());
}

}  // namespace models
