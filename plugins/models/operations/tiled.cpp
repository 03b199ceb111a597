#include "models/operations/tiled.hpp"

#include <ATen/ops/cat.h>

#include <limits>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

at::Tensor split_heads(const at::Tensor& rows, const Heads& heads) {
  return rows.unflatten(1, {-1, heads.size});
}

Operands part_of(const Operands& whole, const Tile& tile) {
  return {rows_of(whole.queries, tile.queries), rows_of(whole.keys, tile.keys),
          rows_of(whole.values, tile.keys)};
}

at::Tensor wide_zeros(const at::Tensor& like) {
  return like.new_zeros(like.sizes(), wide_type(like));
}

}  // namespace

Operands operands_of(const at::Tensor& queries, const at::Tensor& keys_values, const Heads& heads) {
  const std::vector<at::Tensor> halves = split_heads(keys_values, heads).chunk(2, 1);
  return {split_heads(queries, heads), halves[0], halves[1]};
}

TiledAttention::TiledAttention(const at::Tensor& queries, const Heads& heads, Dropout dropout)
    : queries_(queries.detach()),
      heads_(heads),
      dropout_(std::move(dropout)),
      flash_(dropout_ ? std::nullopt : Flash::choose(split_heads(queries, heads))) {
  mixture_.output = wide_zeros(split_heads(queries_, heads));
  mixture_.log_sums = mixture_.output.new_full({queries.size(0), heads.count},
                                               -std::numeric_limits<double>::infinity());
}

void TiledAttention::add(const at::Tensor& keys_values, const std::vector<Tile>& tiles) {
  const Operands inputs = operands_of(queries_, keys_values.detach(), heads_).ungrouped();
  if (flash_) {
    for (const Tile& tile : tiles) {
      merge(tile.queries, flash_->attend(part_of(inputs, tile), tile.causal));
    }
    return;
  }
  for (const std::vector<Tile>& some : Bundle::plan(tiles, heads_, queries_.device())) {
    const Bundle bundle(some, heads_, dropout_, inputs);
    merge(bundle.queries(), bundle.attend());
  }
}

at::Tensor TiledAttention::finish() {
  mixture_.output = mixture_.output.to(queries_.scalar_type());
  // An alias, so that the caller's graph is not kept here.
  return mixture_.output.flatten(1).detach();
}

at::Tensor TiledAttention::add_backward(const at::Tensor& keys_values,
                                        const std::vector<Tile>& tiles,
                                        const at::Tensor& incoming) {
  const Operands inputs = operands_of(queries_, keys_values.detach(), heads_).ungrouped();
  const at::Tensor arriving = split_heads(incoming, heads_);
  if (!query_gradient_.defined()) query_gradient_ = wide_zeros(inputs.queries);
  const Operands sums{query_gradient_, wide_zeros(inputs.keys), wide_zeros(inputs.values)};
  if (flash_) {
    for (const Tile& tile : tiles) {
      const Operands terms = flash_->attend_backward(
          part_of(inputs, tile), tile.causal,
          {rows_of(mixture_.output, tile.queries), rows_of(mixture_.log_sums, tile.queries)},
          rows_of(arriving, tile.queries));
      const Operands part = part_of(sums, tile);
      part.queries.add_(terms.queries);
      part.keys.add_(terms.keys);
      part.values.add_(terms.values);
    }
  } else {
    for (const std::vector<Tile>& some : Bundle::plan(tiles, heads_, queries_.device())) {
      Bundle(some, heads_, dropout_, inputs).attend_backward(mixture_, arriving, sums);
    }
  }
  const auto grouped = [&](const at::Tensor& each) {
    return heads_.kv_count == heads_.count ? each : each.unflatten(1, {heads_.kv_count, -1}).sum(2);
  };
  return at::cat({grouped(sums.keys), grouped(sums.values)}, 1).flatten(1);
}

// Each mixture counts by its share of the softmax's divisor.
void TiledAttention::merge(TokenRange queries, const Mixture& part) const {
  const at::Tensor log_sums = rows_of(mixture_.log_sums, queries);
  log_sums.copy_(log_sums.logaddexp(part.log_sums));
  rows_of(mixture_.output, queries)
      .lerp_(widened(part.output), part.log_sums.sub(log_sums).exp_().unsqueeze(2));
}

}  // namespace models
