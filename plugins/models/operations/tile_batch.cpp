#include "models/operations/tile_batch.hpp"

#include <ATen/ops/arange.h>

#include <cmath>
#include <limits>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

int64_t end_of(TokenRange range) { return range.first + range.count; }

// [tiles, heads, slots, ...] as [tiles * slots, heads, ...]
at::Tensor by_slot(const at::Tensor& tensor) { return tensor.transpose(1, 2).flatten(0, 1); }

// The padded layout of some tiles. Padding repeats a tile's last token, and is masked out.
struct Slots {
  Slots(const std::vector<Tile>& tiles, const Heads& heads, const Dropout& dropout) {
    for (const Tile& tile : tiles) {
      height = std::max(height, tile.queries.count);
      width = std::max(width, tile.keys.count);
    }
    for (const Tile& tile : tiles) {
      for (int64_t slot = 0; slot < height; ++slot) {
        const int64_t later = tile.queries.count - 1 - slot;
        const int64_t hidden = tile.causal ? later : 0;
        if (later >= 0) filled.push_back(std::ssize(query_rows));
        query_rows.push_back(tile.queries.first + std::min(slot, tile.queries.count - 1));
        keys_seen.push_back(later >= 0 ? tile.keys.count - hidden : 0);
        distances.push_back(tile.key_index - tile.query_index - slot);
        if (dropout) seeds.push_back(dropout.seeds[query_rows.back()]);
      }
      for (int64_t slot = 0; slot < width; ++slot) {
        key_rows.push_back(tile.keys.first + std::min(slot, tile.keys.count - 1));
      }
      for (int64_t head = heads.first; head < heads.first + heads.count; ++head) {
        first_channels.push_back(head * tile.sequence_length + tile.key_index);
      }
    }
  }

  // The number of query slots and of key slots in each tile.
  int64_t height = 0;
  int64_t width = 0;
  std::vector<int64_t> query_rows, keys_seen, seeds, filled, key_rows, first_channels;
  // For each query slot, the index of its tile's first key minus its own.
  std::vector<int64_t> distances;
};

// The tile without the keys that no query sees, and without the queries that see no key. It may be
// left with no query.
Tile within_window(Tile tile, const ScoreSpec& spec) {
  if (spec.window == 0) return tile;
  const int64_t last_key = tile.key_index + tile.keys.count - 1;
  tile.queries.count = std::min(tile.queries.count, last_key + spec.window - tile.query_index);
  const int64_t unseen = std::max<int64_t>(spec.first_key(tile.query_index) - tile.key_index, 0);
  tile.keys = {tile.keys.first + unseen, tile.keys.count - unseen};
  tile.key_index += unseen;
  return tile;
}

}  // namespace

double score_scale(const Heads& heads, const ScoreSpec& spec) {
  return spec.scale.value_or(1 / std::sqrt(static_cast<double>(heads.size)));
}

at::Tensor bias_columns(const Scoring& scoring, const at::Tensor& distances) {
  const int64_t reach = scoring.bias.size(1) / 2;
  return distances.clamp(-reach, reach).add_(reach);
}

std::vector<std::vector<Tile>> TileBatch::plan(const std::vector<Tile>& tiles, const Heads& heads,
                                               const ScoreSpec& spec, at::Device device) {
  constexpr int64_t kFewestQueries = 32;
  const int64_t most_weights = (device.is_cpu() ? 1 << 18 : 1 << 24) / heads.count;
  std::vector<std::vector<Tile>> batches;
  int64_t height = 0;
  int64_t width = 0;
  for (const Tile& tile : tiles) {
    // A strip of at most `window` queries sees fewer than twice as many keys.
    const int64_t fitting = tile.is_cut_by(spec)
                                ? std::min(spec.window, most_weights / (2 * spec.window))
                                : most_weights / tile.keys.count;
    const int64_t step = std::max(kFewestQueries, fitting);
    for (int64_t top = 0; top < tile.queries.count; top += step) {
      Tile strip = tile;
      strip.queries = {tile.queries.first + top, std::min(step, tile.queries.count - top)};
      if (tile.causal) strip.keys.count -= end_of(tile.queries) - end_of(strip.queries);
      strip.query_index += top;
      strip = within_window(strip, spec);
      if (strip.queries.count <= 0) break;
      height = std::max(height, strip.queries.count);
      width = std::max(width, strip.keys.count);
      if (batches.empty() || end_of(batches.back().back().queries) != strip.queries.first ||
          (std::ssize(batches.back()) + 1) * height * width > most_weights) {
        batches.emplace_back();
        height = strip.queries.count;
        width = strip.keys.count;
      }
      batches.back().push_back(strip);
    }
  }
  return batches;
}

TileBatch::TileBatch(const std::vector<Tile>& tiles, const Heads& heads, const Scoring& scoring,
                     const Dropout& dropout, const Qkv& inputs)
    : tile_count_(std::ssize(tiles)),
      range_{tiles.front().queries.first,
             end_of(tiles.back().queries) - tiles.front().queries.first},
      score_scale_(score_scale(heads, scoring)),
      dropout_scale_(dropout.scale()) {
  const Slots slots(tiles, heads, dropout);
  const auto on_device = [&](const std::vector<int64_t>& values) {
    return upload(values, inputs.queries.device());
  };
  query_rows_ = on_device(slots.query_rows);
  key_rows_ = on_device(slots.key_rows);
  filled_ = on_device(slots.filled);
  inputs_ = {padded(inputs.queries, query_rows_), padded(inputs.keys, key_rows_),
             padded(inputs.values, key_rows_)};
  const at::Tensor keys = at::arange(slots.width, key_rows_.options());
  const auto by_query = [&](const std::vector<int64_t>& values) {
    return on_device(values).view({tile_count_, 1, -1, 1});
  };
  const at::Tensor unseen = keys.ge(by_query(slots.keys_seen));
  scores_ = inputs_.queries.matmul(inputs_.keys.mT()).mul_(score_scale_);
  if (scoring.soft_cap > 0) cap_slopes_ = apply_soft_cap(scores_, scoring.soft_cap);
  if (scoring.bias.defined()) {
    bias_columns_ = bias_columns(scoring, by_query(slots.distances).add(keys)).flatten();
    scores_.add_(scoring.bias.index_select(1, bias_columns_)
                     .unflatten(1, {tile_count_, slots.height, slots.width})
                     .transpose(0, 1));
  }
  if (scoring.window > 0)
    unseen.logical_or_(by_query(slots.distances).add(keys).le(-scoring.window));
  scores_.masked_fill_(unseen, -std::numeric_limits<double>::infinity());
  if (!dropout) return;
  keep_mask_ = keep_mask(dropout, by_query(slots.seeds),
                         on_device(slots.first_channels).view({tile_count_, -1, 1, 1}).add(keys));
}

AttentionOutput TileBatch::attend() const {
  const at::Tensor logsumexp = scores_.logsumexp(3);
  const at::Tensor weights = scores_.sub(logsumexp.unsqueeze(3)).exp_();
  return {unpadded(dropped(weights).matmul(inputs_.values)), unpadded(logsumexp)};
}

void TileBatch::attend_backward(const AttentionOutput& whole, const at::Tensor& grad_output,
                                const Qkv& sums, const at::Tensor& bias_sum) const {
  const at::Tensor grad_heads = padded(grad_output, query_rows_);
  const at::Tensor weights = scores_.sub(padded(whole.logsumexp, query_rows_).unsqueeze(3)).exp_();
  const at::Tensor means = grad_heads.mul(padded(whole.output, query_rows_)).sum(3, true);
  const at::Tensor grad_scores =
      dropped(grad_heads.matmul(inputs_.values.mT())).sub_(means).mul_(weights);
  if (bias_sum.defined())
    bias_sum.index_add_(1, bias_columns_, grad_scores.transpose(0, 1).flatten(1));
  if (cap_slopes_.defined()) grad_scores.mul_(cap_slopes_);
  grad_scores.mul_(score_scale_);
  rows_of(sums.queries, range_).add_(unpadded(grad_scores.matmul(inputs_.keys)));
  sums.keys.index_add_(0, key_rows_, by_slot(grad_scores.mT().matmul(inputs_.queries)));
  sums.values.index_add_(0, key_rows_, by_slot(dropped(weights).mT().matmul(grad_heads)));
}

at::Tensor TileBatch::padded(const at::Tensor& tensor, const at::Tensor& rows) const {
  return upcast(tensor.index_select(0, rows)).unflatten(0, {tile_count_, -1}).transpose(1, 2);
}

at::Tensor TileBatch::unpadded(const at::Tensor& by_query) const {
  return by_slot(by_query).index_select(0, filled_);
}

at::Tensor TileBatch::dropped(const at::Tensor& weights) const {
  return keep_mask_.defined() ? weights.mul(keep_mask_).mul_(dropout_scale_) : weights;
}

}  // namespace models
