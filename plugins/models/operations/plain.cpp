#include "models/operations/plain.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>

#include <limits>
#include <trainhost/error.hpp>

#include "models/operations/gpu/self_check.hpp"
#include "models/operations/head.hpp"
#include "models/operations/tensors.hpp"
#include "models/operations/tiled.hpp"

namespace models {
namespace {

// A parameter, if there is one, in another tensor's dtype.
std::optional<at::Tensor> cast_like(const at::Tensor& parameter, const at::Tensor& other) {
  return parameter.defined() ? std::optional(parameter.to(other.scalar_type())) : std::nullopt;
}

at::Tensor attend_tiled(const at::Tensor& queries, const at::Tensor& keys_values,
                        const Heads& heads, const Scoring& scoring, const AttentionMask& mask,
                        const Dropout& dropout) {
  std::vector<Tile> tiles;
  for (const AttentionMask::Group& group : mask.groups) {
    for (const TokenRange& range : group.queries) {
      // Causal tiles are square, so the keys before the first query's own make a tile apart.
      const auto [first, count] = group.keys;
      const int64_t earlier = mask.causal ? count - range.count : 0;
      if (earlier > 0) tiles.push_back({range, {first, earlier}, false, earlier, 0, count});
      tiles.push_back(
          {range, {first + earlier, count - earlier}, mask.causal, earlier, earlier, count});
    }
  }
  const auto attention = std::make_shared<TiledAttention>(queries, heads, scoring, dropout);
  attention->add(keys_values, tiles);
  return with_backward(
      attention->finish(), {queries, keys_values, scoring.bias},
      [=](const at::Tensor& grad_output) {
        const at::Tensor of_keys_values = attention->add_backward(keys_values, tiles, grad_output);
        return Gradients{attention->query_gradient(), of_keys_values, attention->bias_gradient()};
      });
}

}  // namespace

at::Tensor PlainOperations::embed(const std::vector<Lookup>& lookups) const {
  at::Tensor sum;
  for (const auto& [table, indices, scale] : lookups) {
    at::Tensor rows = upcast(at::embedding(table, indices));
    if (scale != 1) rows = rows * scale;
    sum = sum.defined() ? sum + rows : rows;
  }
  return sum;
}

at::Tensor PlainOperations::linear(const at::Tensor& input, const Affine& map) const {
  return at::linear(input.to(map.weight.scalar_type()), map.weight,
                    cast_like(map.bias, map.weight));
}

Gradients PlainOperations::linear_backward(const at::Tensor& input, const Affine& map,
                                           const at::Tensor& grad_output) const {
  return {is_trained(input) ? grad_output.mm(map.weight) : at::Tensor(),
          is_trained(map.weight) ? grad_output.t().mm(input.to(grad_output.scalar_type()))
                                 : at::Tensor(),
          is_trained(map.bias) ? grad_output.sum(0, false, accumulation_type(grad_output))
                               : at::Tensor()};
}

at::Tensor PlainOperations::add_linear(const at::Tensor& residual, const at::Tensor& input,
                                       const Affine& map, const Dropout& dropout) const {
  return sum({residual, linear(input, map), dropout});
}

at::Tensor PlainOperations::drop(const at::Tensor& input, const Dropout& dropout) const {
  if (!dropout) return input;
  const at::Tensor seeds = upload(dropout.seeds, input.device()).unsqueeze(1);
  const at::Tensor channels = at::arange(input.size(1), seeds.options());
  return upcast(input) * keep_mask(dropout, seeds, channels) * dropout.scale();
}

at::Tensor PlainOperations::normalize(const at::Tensor& input, const Affine& affine,
                                      const Normalization& normalization) const {
  const std::optional<at::Tensor> gain = cast_like(affine.weight, input);
  const std::optional<at::Tensor> bias = cast_like(affine.bias, input);
  if (normalization.centred)
    return at::layer_norm(input, input.size(1), gain, bias, normalization.epsilon);
  const at::Tensor scaled = at::rms_norm(input, input.size(1), gain, normalization.epsilon);
  return bias ? scaled + *bias : scaled;
}

at::Tensor PlainOperations::activate(const at::Tensor& input, Activation activation) const {
  if (activation == Activation::kRelu) return input.relu();
  if (activation == Activation::kSquaredRelu) return input.relu().square();
  if (activation == Activation::kSilu) return at::silu(input);
  if (is_gated(activation)) {
    const std::vector<at::Tensor> halves = input.chunk(2, 1);
    const bool is_swiglu = activation == Activation::kSwiglu;
    return activate(halves[0], is_swiglu ? Activation::kSilu : Activation::kGeluTanh) * halves[1];
  }
  return at::gelu(input, activation == Activation::kGeluTanh ? "tanh" : "none");
}

at::Tensor PlainOperations::rotate(const at::Tensor& projected, const Heads& heads,
                                   const Rotation& rotation) const {
  const auto& [rope_cache, positions] = rotation;
  const int64_t rotated = heads.width() + heads.kv_width();
  const int64_t pairs = rope_cache.size(1) / 2;
  const std::vector<at::Tensor> cos_sin =
      rope_cache.index_select(0, positions).to(projected.scalar_type()).unsqueeze(1).chunk(2, 2);
  const std::vector<at::Tensor> parts =
      projected.narrow(1, 0, rotated)
          .unflatten(1, {-1, heads.size})
          .split_with_sizes({pairs, pairs, heads.size - 2 * pairs}, 2);
  const at::Tensor x = parts[0] * cos_sin[0] - parts[1] * cos_sin[1];
  const at::Tensor y = parts[1] * cos_sin[0] + parts[0] * cos_sin[1];
  return at::cat({at::cat({x, y, parts[2]}, 2).flatten(1), projected.slice(1, rotated)}, 1);
}

at::Tensor PlainOperations::attend(const at::Tensor& projected, const at::Tensor& keys_values,
                                   const Heads& heads, const Scoring& scoring,
                                   const std::shared_ptr<const PackedAttentionMask>& mask,
                                   const Dropout& dropout) const {
  // One split allocates one full-size gradient, while slices would allocate one each.
  const std::vector<at::Tensor> parts =
      keys_values.defined() ? std::vector{projected, keys_values.to(projected.scalar_type())}
                            : projected.split_with_sizes({heads.width(), 2 * heads.kv_width()}, 1);
  // Tiles depend on the lengths that the CPU sees now.
  if (mask->length_bound > 0 && projected.is_cuda()) {
    throw th::InputError("train.cuda_graphs needs LibTorch's attention for packed sequences");
  }
  return attend_tiled(parts[0], parts[1], heads, scoring, *mask, dropout);
}

// All rows form one padded batch. The query heads that share a KV head are the rows of one
// matmul.
at::Tensor PlainOperations::attend_cached(const at::Tensor& projected,
                                          const at::Tensor& keys_values, const Heads& heads,
                                          const Scoring& scoring, const SeenSlots& seen) const {
  const int64_t rows = std::ssize(seen.rows);
  int64_t longest = 0;
  for (const std::vector<int32_t>& each : seen.rows) longest = std::max(longest, std::ssize(each));
  longest -= scoring.first_key(longest - 1);
  // The padding comes first, so that a column's keys are all at the same distance.
  std::vector<int32_t> padded(rows * longest, -1);
  for (int64_t row = 0; row < rows; ++row) {
    const auto latest =
        std::span(seen.rows[row]).last(std::min(longest, std::ssize(seen.rows[row])));
    std::ranges::copy_backward(latest, padded.begin() + (row + 1) * longest);
  }
  const at::Tensor slots = upload(padded, projected.device());
  const std::vector<at::Tensor> halves = keys_values.index_select(0, slots.clamp_min(0))
                                             .to(projected.scalar_type())
                                             .view({rows, longest, 2 * heads.kv_count, heads.size})
                                             .transpose(1, 2)
                                             .chunk(2, 1);
  const at::Tensor queries =
      projected.narrow(1, 0, heads.width()).unflatten(1, {heads.kv_count, -1, heads.size});
  const at::Tensor scores = upcast(queries.mul(score_scale(heads, scoring)).matmul(halves[0].mT()));
  if (scoring.soft_cap > 0) apply_soft_cap(scores, scoring.soft_cap);
  if (scoring.bias.defined()) {
    const at::Tensor columns = bias_columns(scoring, at::arange(1 - longest, 1, slots.options()));
    scores.add_(scoring.bias.index_select(1, columns).unflatten(0, {heads.kv_count, -1}));
  }
  scores.masked_fill_(slots.lt(0).view({rows, 1, 1, longest}),
                      -std::numeric_limits<double>::infinity());
  return scores.softmax(3).to(projected.scalar_type()).matmul(halves[1]).flatten(1);
}

at::Tensor PlainOperations::logits(const at::Tensor& hidden, const Affine& head) const {
  const at::Tensor products = upcast(linear(hidden, {head.weight, {}}));
  return head.bias.defined() ? products + head.bias : products;
}

at::Tensor PlainOperations::log_probs(const at::Tensor& hidden, const Unembedding& head,
                                      const at::Tensor& labels) const {
  return chunked_log_probs(hidden, head, labels);
}

at::Tensor PlainOperations::loss(const at::Tensor& hidden, const Unembedding& head,
                                 const at::Tensor& labels, double smoothing,
                                 const at::Tensor& weights) const {
  return chunked_loss(hidden, head, labels, smoothing, weights);
}

const Operations& plain_operations() {
  static const PlainOperations operations;
  return operations;
}

const Operations& operations_for(at::Device device, at::ScalarType dtype, const Warn& warn) {
  if (device.is_cuda() && dtype != at::kDouble) return checked_gpu_operations(device, dtype, warn);
  const bool has_kernels = device.is_cpu() && (dtype == at::kFloat || dtype == at::kBFloat16);
  return has_kernels ? fused_operations() : plain_operations();
}

}  // namespace models
