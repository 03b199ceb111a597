#include "models/passes/packed.hpp"

#include <trainhost/classifier.h>
#include <trainhost/random.h>

#include <trainhost/native.hpp>

namespace models {
namespace {

PackedAttentionMask cross_attention_mask(const th_batch& batch) {
  if (!std::is_sorted(batch.sources, batch.sources + batch.causal->sequence_count)) {
    throw std::logic_error("a batch's targets are not in the order of their sources");
  }
  PackedAttentionMask mask;
  for (size_t i = 0; i < batch.bidirectional->sequence_count; ++i) {
    mask.groups.push_back({sequence_of(*batch.bidirectional, i), {}});
  }
  for (size_t i = 0; i < batch.causal->sequence_count; ++i) {
    mask.groups.at(batch.sources[i]).queries.push_back(sequence_of(*batch.causal, i));
  }
  const auto is_pair = [](const AttentionMask::Group& group) { return group.queries.size() == 1; };
  if (std::ranges::all_of(mask.groups, is_pair)) {
    mask.query_offsets = th::unwrap(batch.causal->offsets_tensor);
    mask.key_offsets = th::unwrap(batch.bidirectional->offsets_tensor);
  }
  return mask;
}

Dropout dropout_over(const th_batch& batch, const th_pack& pack, double rate, uint64_t id) {
  if (batch.training == 0 || rate == 0) return {};
  Dropout made{.rate = rate, .seeds = {}};
  made.seeds.reserve(token_count(pack));
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    const uint64_t key = th_random(pack.keys[i], id);
    for (int64_t index = 0; index < sequence_of(pack, i).count; ++index) {
      made.seeds.push_back(static_cast<uint32_t>(th_random(key, index)));
    }
  }
  return made;
}

}  // namespace

std::vector<int32_t> tokens_after(const th_pack& pack, std::span<const int32_t> prefixes) {
  std::vector<int32_t> indices;
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    for (int32_t token = pack.offsets[i] + prefixes[i]; token < pack.offsets[i + 1]; ++token) {
      indices.push_back(token);
    }
  }
  return indices;
}

TokenInputs PackedPass::inputs() const {
  const auto tensor = [&](const char* name) {
    const th_packed_column* column = th_packed_column_named(pack_, name);
    return column != nullptr ? th::unwrap(column->tensor).contiguous() : at::Tensor();
  };
  return {tensor(TH_TOKENS), tensor(TH_POSITIONS), tensor(TH_LANGUAGES), tensor(kSpansColumn),
          tensor(TH_TOKEN_TYPES)};
}

std::shared_ptr<const PackedAttentionMask> PackedPass::self_attention_mask() const {
  auto mask = std::make_shared<PackedAttentionMask>();
  mask->causal = pack_ == batch_->causal;
  mask->query_offsets = mask->key_offsets = th::unwrap(pack_->offsets_tensor);
  mask->length_bound = pack_->length_bound;
  for (size_t i = 0; i < pack_->sequence_count; ++i) {
    mask->groups.push_back({sequence_of(*pack_, i), {sequence_of(*pack_, i)}});
  }
  return mask;
}

at::Tensor PackedPass::self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                                      const at::Tensor& position_bias) {
  return operations_->attend(qkv, {}, spec.heads, {spec.scores, position_bias},
                             self_attention_mask(), dropout(spec.dropout, id));
}

at::Tensor UncachedPass::rotary_self_attention(const AttentionSpec& spec, uint64_t id,
                                               const at::Tensor& qkv, const Rotation& rotation,
                                               const at::Tensor& position_bias) {
  return operations().rotate_and_attend(qkv, rotation, spec.heads, {spec.scores, position_bias},
                                        self_attention_mask(), dropout(spec.dropout, id));
}

at::Tensor PackedPass::cross_attention(const AttentionSpec& spec, uint64_t id,
                                       const at::Tensor& queries, const ProjectSource& project) {
  const at::Tensor keys_values =
      project(*backend_->for_tokens(token_count(*batch_->bidirectional)));
  const auto mask = std::make_shared<const PackedAttentionMask>(cross_attention_mask(*batch_));
  return operations_->attend(queries, keys_values, spec.heads, {spec.scores}, mask,
                             dropout(spec.dropout, id));
}

std::optional<uint64_t> PackedPass::step_key() const {
  return batch_->training != 0 ? std::optional(batch_->key) : std::nullopt;
}

Dropout PackedPass::dropout(double rate, uint64_t id) const {
  return dropout_over(*batch_, *pack_, rate, id);
}

Dropout PackedPass::source_dropout(double rate, uint64_t id) const {
  return dropout_over(*batch_, *batch_->bidirectional, rate, id);
}

}  // namespace models
