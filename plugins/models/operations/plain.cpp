#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>

#include <cmath>
#include <limits>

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
                        const Heads& heads, const Visibility& visibility, const Dropout& dropout) {
  std::vector<Tile> tiles;
  for (const Visibility::Group& group : visibility.groups) {
    for (const TokenRange& range : group.queries) {
      tiles.push_back({range, group.keys, visibility.causal, 0, group.keys.count});
    }
  }
  const auto attention = std::make_shared<TiledAttention>(queries, heads, dropout);
  attention->add(keys_values, tiles);
  return with_backward(
      attention->finish(), {queries, keys_values}, [=](const at::Tensor& incoming) {
        const at::Tensor of_keys_values = attention->add_backward(keys_values, tiles, incoming);
        return Gradients{attention->query_gradient(), of_keys_values};
      });
}

class PlainOperations : public Operations {
 public:
  at::Tensor embed(const std::vector<Lookup>& lookups) const override {
    at::Tensor sum;
    for (const auto& [table, indices, scale] : lookups) {
      at::Tensor rows = widened(at::embedding(table, indices));
      if (scale != 1) rows = rows * scale;
      sum = sum.defined() ? sum + rows : rows;
    }
    return sum;
  }

  at::Tensor linear(const at::Tensor& input, const Affine& map) const override {
    return at::linear(input.to(map.weight.scalar_type()), map.weight,
                      cast_like(map.bias, map.weight));
  }

  Gradients linear_backward(const at::Tensor& input, const Affine& map,
                            const at::Tensor& incoming) const override {
    return {
        is_trained(input) ? incoming.mm(map.weight) : at::Tensor(),
        is_trained(map.weight) ? incoming.t().mm(input.to(incoming.scalar_type())) : at::Tensor(),
        is_trained(map.bias) ? incoming.sum(0, false, wide_type(incoming)) : at::Tensor()};
  }

  at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input, const Affine& map,
                        const Dropout& dropout) const override {
    return residual + drop(linear(input, map), dropout);
  }

  at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const override {
    if (!dropout) return input;
    const at::Tensor seeds = upload(dropout.seeds, input.device()).unsqueeze(1);
    const at::Tensor channels = at::arange(input.size(1), seeds.options());
    return widened(input) * survivors(dropout, seeds, channels) * dropout.scale();
  }

  at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                       const NormForm& form) const override {
    const std::optional<at::Tensor> gain = cast_like(affine.weight, input);
    const std::optional<at::Tensor> bias = cast_like(affine.bias, input);
    if (form.centred) return at::layer_norm(input, input.size(1), gain, bias, form.epsilon);
    const at::Tensor scaled = at::rms_norm(input, input.size(1), gain, form.epsilon);
    return bias ? scaled + *bias : scaled;
  }

  at::Tensor activate(const at::Tensor& input, Activation activation) const override {
    if (activation == Activation::kRelu) return input.relu();
    if (activation == Activation::kSilu) return at::silu(input);
    if (activation == Activation::kSwiglu) {
      const std::vector<at::Tensor> halves = input.chunk(2, 1);
      return at::silu(halves[0]) * halves[1];
    }
    return at::gelu(input, activation == Activation::kGeluTanh ? "tanh" : "none");
  }

  at::Tensor rotate(const at::Tensor& projected, const Heads& heads, const at::Tensor& turns,
                    const at::Tensor& positions) const override {
    const int64_t turned = heads.width() + heads.kv_width();
    const int64_t pairs = turns.size(1) / 2;
    const std::vector<at::Tensor> turn =
        turns.index_select(0, positions).to(projected.scalar_type()).unsqueeze(1).chunk(2, 2);
    const std::vector<at::Tensor> parts =
        projected.narrow(1, 0, turned)
            .unflatten(1, {-1, heads.size})
            .split_with_sizes({pairs, pairs, heads.size - 2 * pairs}, 2);
    const at::Tensor x = parts[0] * turn[0] - parts[1] * turn[1];
    const at::Tensor y = parts[1] * turn[0] + parts[0] * turn[1];
    return at::cat({at::cat({x, y, parts[2]}, 2).flatten(1), projected.slice(1, turned)}, 1);
  }

  at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values, const Heads& heads,
                    const std::shared_ptr<const PackedVisibility>& visibility,
                    const Dropout& dropout) const override {
    // Splitting, unlike taking each part alone, costs one full-size gradient in all.
    const std::vector<at::Tensor> parts =
        keys_values.defined()
            ? std::vector{projected, keys_values.to(projected.scalar_type())}
            : projected.split_with_sizes({heads.width(), 2 * heads.kv_width()}, 1);
    const Operands inputs = operands_of(parts[0], parts[1], heads);
    if (const std::optional<Flash> flash = Flash::choose(inputs.queries); flash && !dropout) {
      const at::Tensor output = flash->attend_packed(inputs, *visibility);
      if (output.defined()) return output.flatten(1);
    }
    return attend_tiled(parts[0], parts[1], heads, *visibility, dropout);
  }

  // One padded batch, in which the heads of queries that share keys stand as those keys' queries.
  at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                           const Heads& heads, const CacheRows& seen) const override {
    const int64_t rows = std::ssize(seen);
    int64_t longest = 0;
    for (const std::vector<int32_t>& each : seen) longest = std::max(longest, std::ssize(each));
    std::vector<int32_t> padded(rows * longest, -1);
    for (int64_t row = 0; row < rows; ++row) {
      std::ranges::copy(seen[row], padded.begin() + row * longest);
    }
    const at::Tensor slots = upload(padded, projected.device());
    const std::vector<at::Tensor> halves =
        keys_values.index_select(0, slots.clamp_min(0))
            .to(projected.scalar_type())
            .view({rows, longest, 2 * heads.kv_count, heads.size})
            .transpose(1, 2)
            .chunk(2, 1);
    const at::Tensor queries =
        projected.narrow(1, 0, heads.width()).unflatten(1, {heads.kv_count, -1, heads.size});
    const at::Tensor scores =
        widened(queries.div(std::sqrt(static_cast<double>(heads.size))).matmul(halves[0].mT()))
            .masked_fill_(slots.lt(0).view({rows, 1, 1, longest}),
                          -std::numeric_limits<double>::infinity());
    return scores.softmax(3).to(projected.scalar_type()).matmul(halves[1]).flatten(1);
  }

  at::Tensor logits(const at::Tensor& hidden, const Affine& head) const override {
    const at::Tensor products = widened(linear(hidden, {head.weight, {}}));
    return head.bias.defined() ? products + head.bias : products;
  }

  at::Tensor log_probs(const at::Tensor& hidden, const Affine& head,
                       const at::Tensor& labels) const override {
    return chunked_log_probs(hidden, head, labels);
  }

  at::Tensor loss(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                  double smoothing, double scale) const override {
    return chunked_loss(hidden, head, labels, smoothing, scale);
  }
};

}  // namespace

const Operations& plain_operations() {
  static const PlainOperations operations;
  return operations;
}

}  // namespace models
