#include "models/layers/pass.hpp"

#include <trainhost/random.h>

#include <trainhost/native.hpp>

namespace models {
namespace {

PackedVisibility within(const th_pack& pack, bool causal) {
  PackedVisibility visibility;
  visibility.causal = causal;
  visibility.query_offsets = visibility.key_offsets = th::unwrap(pack.offsets_tensor);
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    visibility.groups.push_back({sequence_of(pack, i), {sequence_of(pack, i)}});
  }
  return visibility;
}

PackedVisibility across(const th_batch& batch) {
  if (!std::is_sorted(batch.sources, batch.sources + batch.causal->sequence_count)) {
    throw std::logic_error("a batch's targets are not in the order of their sources");
  }
  PackedVisibility visibility;
  for (size_t i = 0; i < batch.bidirectional->sequence_count; ++i) {
    visibility.groups.push_back({sequence_of(*batch.bidirectional, i), {}});
  }
  for (size_t i = 0; i < batch.causal->sequence_count; ++i) {
    visibility.groups.at(batch.sources[i]).queries.push_back(sequence_of(*batch.causal, i));
  }
  const auto is_pair = [](const Visibility::Group& group) { return group.queries.size() == 1; };
  if (std::ranges::all_of(visibility.groups, is_pair)) {
    visibility.query_offsets = th::unwrap(batch.causal->offsets_tensor);
    visibility.key_offsets = th::unwrap(batch.bidirectional->offsets_tensor);
  }
  return visibility;
}

}  // namespace

Columns PackedPass::columns() const {
  const auto tensor = [&](const char* name) {
    const th_packed_column* column = th_packed_column_named(pack_, name);
    return column != nullptr ? th::unwrap(column->tensor).contiguous() : at::Tensor();
  };
  return {tensor(TH_TOKENS), tensor(TH_POSITIONS), tensor(TH_LANGUAGES), tensor(kSpansColumn)};
}

at::Tensor PackedPass::attend(const Attention& sublayer, const at::Tensor& projected,
                              const at::Tensor& source) {
  const bool cross = sublayer.is_cross();
  const at::Tensor keys_values =
      cross ? sublayer.source.apply(*backend_->for_tokens(token_count(*batch_->bidirectional)),
                                    source)
            : at::Tensor();
  if (keep_ != nullptr) {
    (*keep_)[&sublayer] =
        cross ? keys_values : projected.slice(1, form_->own_heads.width()).contiguous();
  }
  const auto visibility = std::make_shared<const PackedVisibility>(
      cross ? across(*batch_) : within(*pack_, pack_ == batch_->causal));
  return operations_->attend(projected, keys_values, form_->own_heads, visibility,
                             dropout(form_->attention_dropout, sublayer.site));
}

std::optional<uint64_t> PackedPass::step_key() const {
  return batch_->training != 0 ? std::optional(batch_->key) : std::nullopt;
}

Dropout PackedPass::dropout(double rate, uint64_t site) const {
  if (batch_->training == 0 || rate == 0) return {};
  Dropout made{.rate = rate, .seeds = {}};
  made.seeds.reserve(token_count(*pack_));
  for (size_t i = 0; i < pack_->sequence_count; ++i) {
    const uint64_t key = th_random(pack_->keys[i], site);
    for (int64_t index = 0; index < sequence_of(*pack_, i).count; ++index) {
      made.seeds.push_back(static_cast<uint32_t>(th_random(key, index)));
    }
  }
  return made;
}

}  // namespace models
