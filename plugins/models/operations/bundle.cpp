#include "models/operations/bundle.hpp"

#include <ATen/ops/arange.h>

#include <cmath>
#include <limits>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

int64_t end_of(TokenRange range) { return range.first + range.count; }

// [tiles, heads, slots, ...] as [tiles * slots, heads, ...]
at::Tensor by_slot(const at::Tensor& tensor) { return tensor.transpose(1, 2).flatten(0, 1); }

// Padding repeats a tile's last token, which as a query sees nothing, and as a key is not seen.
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

  // A tile's slots for queries, and for keys.
  int64_t height = 0;
  int64_t width = 0;
  std::vector<int64_t> query_rows, keys_seen, seeds, filled, key_rows, first_channels;
};

}  // namespace

std::vector<std::vector<Tile>> Bundle::plan(const std::vector<Tile>& tiles, const Heads& heads,
                                            at::Device device) {
  constexpr int64_t kFewestQueries = 32;
  const int64_t most_weights = (device.is_cpu() ? 1 << 18 : 1 << 24) / heads.count;
  std::vector<std::vector<Tile>> bundles;
  int64_t height = 0;
  int64_t width = 0;
  for (const Tile& tile : tiles) {
    const int64_t step = std::max(kFewestQueries, most_weights / tile.keys.count);
    for (int64_t top = 0; top < tile.queries.count; top += step) {
      Tile piece = tile;
      piece.queries = {tile.queries.first + top, std::min(step, tile.queries.count - top)};
      if (tile.causal) piece.keys.count -= end_of(tile.queries) - end_of(piece.queries);
      height = std::max(height, piece.queries.count);
      width = std::max(width, piece.keys.count);
      if (bundles.empty() || end_of(bundles.back().back().queries) != piece.queries.first ||
          (std::ssize(bundles.back()) + 1) * height * width > most_weights) {
        bundles.emplace_back();
        height = piece.queries.count;
        width = piece.keys.count;
      }
      bundles.back().push_back(piece);
    }
  }
  return bundles;
}

Bundle::Bundle(const std::vector<Tile>& tiles, const Heads& heads, const Dropout& dropout,
               const Operands& inputs)
    : tile_count_(std::ssize(tiles)),
      range_{tiles.front().queries.first,
             end_of(tiles.back().queries) - tiles.front().queries.first},
      score_scale_(1 / std::sqrt(static_cast<double>(heads.size))),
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
  const at::Tensor unseen = keys.ge(on_device(slots.keys_seen).view({tile_count_, 1, -1, 1}));
  scores_ = inputs_.queries.matmul(inputs_.keys.mT())
                .mul_(score_scale_)
                .masked_fill_(unseen, -std::numeric_limits<double>::infinity());
  if (!dropout) return;
  survivors_ = survivors(dropout, on_device(slots.seeds).view({tile_count_, 1, -1, 1}),
                         on_device(slots.first_channels).view({tile_count_, -1, 1, 1}).add(keys));
}

Mixture Bundle::attend() const {
  const at::Tensor log_sums = scores_.logsumexp(3);
  const at::Tensor weights = scores_.sub(log_sums.unsqueeze(3)).exp_();
  return {unpadded(dropped(weights).matmul(inputs_.values)), unpadded(log_sums)};
}

void Bundle::attend_backward(const Mixture& whole, const at::Tensor& incoming,
                             const Operands& sums) const {
  const at::Tensor arriving = padded(incoming, query_rows_);
  const at::Tensor weights = scores_.sub(padded(whole.log_sums, query_rows_).unsqueeze(3)).exp_();
  const at::Tensor means = arriving.mul(padded(whole.output, query_rows_)).sum(3, true);
  const at::Tensor slopes =
      dropped(arriving.matmul(inputs_.values.mT())).sub_(means).mul_(weights).mul_(score_scale_);
  rows_of(sums.queries, range_).add_(unpadded(slopes.matmul(inputs_.keys)));
  sums.keys.index_add_(0, key_rows_, by_slot(slopes.mT().matmul(inputs_.queries)));
  sums.values.index_add_(0, key_rows_, by_slot(dropped(weights).mT().matmul(arriving)));
}

at::Tensor Bundle::padded(const at::Tensor& tensor, const at::Tensor& rows) const {
  return widened(tensor.index_select(0, rows)).unflatten(0, {tile_count_, -1}).transpose(1, 2);
}

at::Tensor Bundle::unpadded(const at::Tensor& by_query) const {
  return by_slot(by_query).index_select(0, filled_);
}

at::Tensor Bundle::dropped(const at::Tensor& weights) const {
  return survivors_.defined() ? weights.mul(survivors_).mul_(dropout_scale_) : weights;
}

}  // namespace models
