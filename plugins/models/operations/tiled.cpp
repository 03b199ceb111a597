#include "models/operations/tiled.hpp"

#include <ATen/ops/cat.h>

#include <limits>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

at::Tensor split_heads(const at::Tensor& rows, const Heads& heads) {
  return rows.unflatten(1, {-1, heads.size});
}

Qkv part_of(const Qkv& whole, const Tile& tile) {
  return {rows_of(whole.queries, tile.queries), rows_of(whole.keys, tile.keys),
          rows_of(whole.values, tile.keys)};
}

at::Tensor wide_zeros(const at::Tensor& like) {
  return like.new_zeros(like.sizes(), accumulation_type(like));
}

}  // namespace

Qkv split_qkv(const at::Tensor& queries, const at::Tensor& keys_values, const Heads& heads) {
  const std::vector<at::Tensor> halves = split_heads(keys_values, heads).chunk(2, 1);
  return {split_heads(queries, heads), halves[0], halves[1]};
}

TiledAttention::TiledAttention(const at::Tensor& queries, const Heads& heads,
                               const Scoring& scoring, Dropout dropout)
    : queries_(queries.detach()),
      heads_(heads),
      scoring_(scoring),
      dropout_(std::move(dropout)),
      flash_(dropout_ ? std::nullopt
                      : FlashAttention::choose(split_heads(queries, heads), scoring)) {
  if (scoring.bias.defined()) scoring_.bias = scoring.bias.detach();
  if (is_trained(scoring.bias)) bias_gradient_ = wide_zeros(scoring_.bias);
  result_.output = wide_zeros(split_heads(queries_, heads));
  result_.logsumexp = result_.output.new_full({queries.size(0), heads.count},
                                              -std::numeric_limits<double>::infinity());
}

void TiledAttention::add(const at::Tensor& keys_values, const std::vector<Tile>& tiles) {
  const Qkv inputs = split_qkv(queries_, keys_values.detach(), heads_).with_repeated_kv();
  for (const Tile& tile : tiles) {
    if (flash_ && suits_flash(tile))
      merge(tile.queries, flash_->attend(part_of(inputs, tile), tile.causal));
  }
  for (const std::vector<Tile>& some : batches_of(tiles)) {
    const TileBatch batch(some, heads_, scoring_, dropout_, inputs);
    merge(batch.queries(), batch.attend());
  }
}

at::Tensor TiledAttention::finish() {
  result_.output = result_.output.to(queries_.scalar_type());
  // The result is an alias, so that this object does not keep the caller's graph alive.
  return result_.output.flatten(1).detach();
}

at::Tensor TiledAttention::add_backward(const at::Tensor& keys_values,
                                        const std::vector<Tile>& tiles,
                                        const at::Tensor& grad_output) {
  const Qkv inputs = split_qkv(queries_, keys_values.detach(), heads_).with_repeated_kv();
  const at::Tensor grad_heads = split_heads(grad_output, heads_);
  if (!query_gradient_.defined()) query_gradient_ = wide_zeros(inputs.queries);
  const Qkv sums{query_gradient_, wide_zeros(inputs.keys), wide_zeros(inputs.values)};
  for (const Tile& tile : tiles) {
    if (!flash_ || !suits_flash(tile)) continue;
    const Qkv terms = flash_->attend_backward(
        part_of(inputs, tile), tile.causal,
        {rows_of(result_.output, tile.queries), rows_of(result_.logsumexp, tile.queries)},
        rows_of(grad_heads, tile.queries));
    const Qkv part = part_of(sums, tile);
    part.queries.add_(terms.queries);
    part.keys.add_(terms.keys);
    part.values.add_(terms.values);
  }
  for (const std::vector<Tile>& some : batches_of(tiles)) {
    TileBatch(some, heads_, scoring_, dropout_, inputs)
        .attend_backward(result_, grad_heads, sums, bias_gradient_);
  }
  const auto grouped = [&](const at::Tensor& each) {
    return heads_.kv_count == heads_.count ? each : each.unflatten(1, {heads_.kv_count, -1}).sum(2);
  };
  return at::cat({grouped(sums.keys), grouped(sums.values)}, 1).flatten(1);
}

std::vector<std::vector<Tile>> TiledAttention::batches_of(std::vector<Tile> tiles) const {
  std::erase_if(tiles, [&](const Tile& tile) { return suits_flash(tile); });
  return TileBatch::plan(tiles, heads_, scoring_, queries_.device());
}

// The online softmax: each partial output is weighted by its share of the softmax's denominator.
void TiledAttention::merge(TokenRange queries, const AttentionOutput& part) const {
  const at::Tensor logsumexp = rows_of(result_.logsumexp, queries);
  logsumexp.copy_(logsumexp.logaddexp(part.logsumexp));
  rows_of(result_.output, queries)
      .lerp_(upcast(part.output), part.logsumexp.sub(logsumexp).exp_().unsqueeze(2));
}

}  // namespace models
