#include "models/passes/cached.hpp"

#include <numeric>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

std::vector<int32_t> joined(std::span<const std::vector<int32_t>> lists) {
  std::vector<int32_t> all;
  for (const std::vector<int32_t>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

PrefillPass::PrefillPass(const Backend& backend, const th_batch& prompts,
                         std::span<const int32_t> cached, CachedRows& rows)
    : PackedPass(backend, prompts, *prompts.causal,
                 token_count(*prompts.causal) - std::reduce(cached.begin(), cached.end())),
      rows_(&rows),
      inputs_(PackedPass::inputs()) {
  const th_pack& pack = *prompts.causal;
  const at::Device device = inputs_.tokens.device();
  PackedAttentionMask mask;
  mask.causal = true;
  std::vector<int64_t> last_tokens;
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    const TokenRange keys = sequence_of(pack, i);
    const TokenRange queries{i == 0 ? 0 : last_tokens.back() + 1, keys.count - cached[i]};
    mask.groups.push_back({keys, {queries}});
    last_tokens.push_back(queries.first + queries.count - 1);
  }
  last_tokens_ = upload(last_tokens, device);
  new_slots_ = upload(joined(std::span(rows.own_slots).last(pack.sequence_count)), device);
  if (prompts.bidirectional != nullptr) {
    source_slots_ = upload(joined(std::span(rows.source_slots).last(pack.sequence_count)), device);
  }
  if (std::ranges::max(cached) == 0) return;

  const at::Tensor computed = upload(tokens_after(pack, cached), device);
  inputs_ = inputs_.select(computed);
  all_slots_ = std::exchange(new_slots_, new_slots_.index_select(0, computed));
  mask_ = std::make_shared<const PackedAttentionMask>(std::move(mask));
}

at::Tensor PrefillPass::self_attention(const AttentionSpec& spec, uint64_t id,
                                       const at::Tensor& qkv, const at::Tensor& position_bias) {
  const at::Tensor& table =
      rows_->own.store(operations(), id, new_slots_, qkv, 2 * spec.heads.kv_width());
  if (!mask_) return PackedPass::self_attention(spec, id, qkv, position_bias);
  return operations().attend(qkv.narrow(1, 0, spec.heads.width()).contiguous(),
                             table.index_select(0, all_slots_), spec.heads,
                             {spec.scores, position_bias}, mask_, {});
}

at::Tensor PrefillPass::cross_attention(const AttentionSpec& spec, uint64_t id,
                                        const at::Tensor& queries, const ProjectSource& project) {
  return PackedPass::cross_attention(spec, id, queries, [&](const Operations& of_source) {
    at::Tensor keys_values = project(of_source);
    rows_->source.store(of_source, id, source_slots_, keys_values, keys_values.size(1));
    return keys_values;
  });
}

DecodePass::DecodePass(const Backend& backend, TokenInputs inputs, CachedRows& rows)
    : operations_(backend.for_tokens(std::ssize(rows.own_slots))),
      inputs_(std::move(inputs)),
      rows_(&rows) {
  std::vector<int32_t> slots(rows.own_slots.size());
  std::ranges::transform(rows.own_slots, slots.begin(), [](const auto& row) { return row.back(); });
  new_slots_ = upload(slots, inputs_.tokens.device());
}

at::Tensor DecodePass::self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                                      const at::Tensor& position_bias) {
  const at::Tensor& table =
      rows_->own.store(operations(), id, new_slots_, qkv, 2 * spec.heads.kv_width());
  return operations().attend_cached(qkv, table, spec.heads, {spec.scores, position_bias}, own_);
}

at::Tensor DecodePass::cross_attention(const AttentionSpec& spec, uint64_t id,
                                       const at::Tensor& queries,
                                       const ProjectSource& /*project*/) {
  return operations().attend_cached(queries, rows_->source.table(id), spec.heads, {spec.scores},
                                    source_);
}

}  // namespace models
